"""The destination's settings, checked at the door."""

import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from connector_kit.errors import ConfigError


@dataclass(frozen=True)
class Tunnel:
    host: str
    port: int
    user: str
    private_key: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    host_key: str | None = None


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    database: str
    username: str
    password: str = field(repr=False)
    tls: ssl.SSLContext | None = None
    tunnel: Tunnel | None = None
    enable_json: bool = False
    accept_unconfirmed_overwrite: bool = False
    record_window_size: int = 500_000
    use_replicated_engines: bool = False
    cluster_name: str | None = None

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def read_settings(config: Mapping[str, Any]) -> Settings:
    """`config` has been tidied and validated against the spec."""
    return Settings(
        host=_host(config["host"]),
        port=config.get("port", 9440 if config["tls"] else 9000),
        database=config["database"],
        username=config["username"],
        password=config.get("password", ""),
        tls=_tls(config.get("ca_certificate")) if config["tls"] else None,
        tunnel=_tunnel(config.get("tunnel_method", {})),
        enable_json=config["enable_json"],
        accept_unconfirmed_overwrite=config["accept_unconfirmed_overwrite"],
        record_window_size=config["record_window_size"],
        use_replicated_engines=config["use_replicated_engines"],
        cluster_name=config.get("cluster_name"),
    )


def _host(text: str) -> str:
    """The text is not quoted back, since a URL may hold a password."""
    host = text.removeprefix("[").removesuffix("]")
    if not re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|([0-9A-Fa-f]*:){2,7}[0-9A-Fa-f.]*", host):
        raise ConfigError(
            "The setting `host` must be a host name alone, such as db.example.com, not a URL. "
            "Leave out the scheme and the path, and put the port in `port`."
        )
    return host


def _tls(ca_certificate: str | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cadata=ca_certificate)
    except (ssl.SSLError, TypeError):
        raise ConfigError(
            "The setting `ca_certificate` is not a certificate. "
            "Paste the text of the PEM file, from -----BEGIN CERTIFICATE----- on."
        ) from None


def _tunnel(method: Mapping[str, Any]) -> Tunnel | None:
    if method.get("tunnel_method", "NO_TUNNEL") == "NO_TUNNEL":
        return None
    return Tunnel(
        host=method["tunnel_host"].strip(),
        port=method.get("tunnel_port", 22),
        user=method["tunnel_user"].strip(),
        private_key=method.get("ssh_key"),
        password=method.get("tunnel_user_password"),
        host_key=method.get("host_key") or None,
    )
