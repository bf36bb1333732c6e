"""Proves that a sync can work, by doing on a scratch table all that a sync may do."""

import contextlib
import secrets
from dataclasses import replace

from connector_kit.errors import ConfigError, Failure
from connector_kit.files import StreamId
from destination_clickhouse import design
from destination_clickhouse.catalog import Stream
from destination_clickhouse.client import Client
from destination_clickhouse.database import Database, side_name
from destination_clickhouse.kinds import Simple
from destination_clickhouse.placement import Place
from destination_clickhouse.rows import RowEncoder
from destination_clickhouse.target import Target

OLDEST_VERSION = (25, 8)


def check_server(client: Client) -> None:
    [(version,)] = client.query("SELECT version()")
    if tuple(map(int, version.split(".")[:2])) < OLDEST_VERSION:
        oldest = ".".join(map(str, OLDEST_VERSION))
        raise ConfigError(f"This ClickHouse is version {version}, and the oldest supported is {oldest}. Upgrade it.")


def rehearse(database: Database) -> None:
    name = side_name("check", secrets.token_hex(4))
    place = Place(name, f"{name}_current")
    plain = Stream(StreamId(None, name), {("id",): Simple.INTEGER})
    try:
        database.conform(name, replace(design.extend(replace(plain, fields={}), None).table, settings={}))
        target = Target(database, plain, place)  # alters
        encoder = RowEncoder(plain, target.feeds)
        encoder.add_quickly(b'{"type":"RECORD","record":{"stream":"%b","emitted_at":0,"data":{}}}' % name.encode())
        encoder.encode_pending()
        target.insert(encoder.take_block())
        Target(database, replace(plain, key=(("id",),)), place)  # copies, swaps, drops, and makes the view
        database.drop_view(place.view)
    finally:
        for table in (name, side_name("rebuild", name)):
            with contextlib.suppress(Failure):  # the first failure is the one to report
                database.drop(table)
