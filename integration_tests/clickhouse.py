"""A test's own database on a real ClickHouse."""

import secrets
from urllib.parse import unquote, urlsplit

import clickhouse_driver


def connection_to(address):
    """From clickhouse://user:password@host:9000, or clickhouses://... for TLS."""
    url = urlsplit(address)
    tls = {"clickhouse": False, "clickhouses": True}[url.scheme]
    return {
        "host": url.hostname,
        "port": url.port or (9440 if tls else 9000),
        "username": unquote(url.username or "default"),
        "password": unquote(url.password or ""),
        "tls": tls,
    }


class Warehouse:
    def __init__(self, connection):
        self.name = f"test_{secrets.token_hex(5)}"
        self.config = {**connection, "database": self.name}
        self.client = self.connect()
        self.client.execute(f"CREATE DATABASE {self.name}")
        self.client.execute(f"USE {self.name}")

    def connect(self):
        config = self.config
        return clickhouse_driver.Client(
            config["host"],
            port=config["port"],
            user=config["username"],
            password=config["password"],
            secure=config["tls"],
        )

    def query(self, sql, params=None):
        return self.client.execute(sql, params)

    def value(self, sql):
        [(value,)] = self.query(sql)
        return value

    def column(self, sql):
        return [value for (value,) in self.query(sql)]

    def rows(self, sql):
        rows, columns = self.client.execute(sql, with_column_types=True)
        return [dict(zip((name for name, _ in columns), row, strict=True)) for row in rows]

    def types(self, table):
        """Of the columns that SELECT * shows, less Airbyte's four."""
        described = self.query(f"DESCRIBE {table}")
        return {name: type for name, type, *_ in described if not name.startswith(("_airbyte_", "_headrace_"))}

    def tables(self):
        return sorted(self.column("SHOW TABLES"))

    def close(self):
        """Drops this database, and any namespace whose name begins with its name."""
        for name in self.column(f"SELECT name FROM system.databases WHERE startsWith(name, '{self.name}')"):
            self.query(f"DROP DATABASE `{name}`")
        self.client.disconnect()
