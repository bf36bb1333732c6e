"""Keeps each stream's state beside its rows, in the table `_headrace_state` of the source's database."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime

from msgspec import Raw

from connector_kit import rawjson
from connector_kit.files import StreamId, stream_id
from destination_clickhouse import design, expressions
from destination_clickhouse.catalog import Stream
from destination_clickhouse.client import Client
from destination_clickhouse.database import Database
from destination_clickhouse.kinds import Simple
from destination_clickhouse.sql import Statements
from destination_clickhouse.table import EXTRACTED_AT

TABLE = "_headrace_state"
SHARED = StreamId(None, "")  # stands for a GLOBAL or LEGACY state, which covers all of a source's streams


@dataclass(frozen=True)
class Entry:
    """What is remembered of one stream. Each field is a column."""

    state: str = ""  # the message that the destination last echoed
    mode: str = ""
    generation: int = 0  # of the table that the state belongs to
    is_replacing: bool = False  # that table is still being loaded, beside the old one
    table: str = ""  # as SQL
    relation: str = ""  # the one to query: that table, or its view
    position: str = ""
    outcome: str = ""  # of the last sync
    synced_at: int = 0  # when a sync last succeeded, in Unix seconds


_KEY = ("source", "namespace", "stream")
_KINDS = {str: Simple.TEXT, int: Simple.INTEGER, bool: Simple.BOOLEAN}
_COLUMNS = dict.fromkeys(_KEY, Simple.TEXT) | {field.name: _KINDS[type(field.default)] for field in fields(Entry)}
_STREAM = Stream(
    StreamId(None, TABLE), {(name,): kind for name, kind in _COLUMNS.items()}, key=tuple((name,) for name in _KEY)
)


def create_table(database: Database) -> None:
    database.conform(TABLE, design.extend(_STREAM, database.find(TABLE)).table)


class StateStore:
    def __init__(self, client: Client, database: str, source: str) -> None:
        self._client, self._sql, self._source = client, Statements(database), source

    def load(self) -> dict[StreamId, Entry]:
        table = self._sql.qualified(TABLE)
        if not self._client.exists(table):
            return {}
        rows = self._client.query(
            f"SELECT {expressions.names(_COLUMNS)} FROM {table} FINAL WHERE source = %(source)s", source=self._source
        )
        return {StreamId(namespace or None, name): Entry(*facts) for _, namespace, name, *facts in rows}

    def save(self, entries: Mapping[StreamId, Entry]) -> None:
        """All or none."""
        now = datetime.now(UTC)
        rows = [(self._source, id.namespace or "", id.name, *astuple(entry), now) for id, entry in entries.items()]
        if rows:
            self._client.insert_values(self._sql.insert(TABLE, (*_COLUMNS, EXTRACTED_AT)), rows)


def to_keep(line: bytes) -> str:
    """The state in a STATE line, with every digit intact."""
    state = rawjson.members(rawjson.members(line)["state"])
    return rawjson.join({name: value for name, value in state.items() if not name.endswith("Stats")}).decode()


def is_legacy(state: str) -> bool:
    message = json.loads(state or "{}")
    return message.get("type") in (None, "LEGACY") and "data" in message


def state_file(states: list[str]) -> bytes:
    """A source of the oldest kind expects its bare state."""
    if legacy := next(filter(is_legacy, states), None):
        return bytes(rawjson.members(legacy.encode())["data"])
    return f"[{','.join(filter(None, states))}]".encode()


def without_streams(state: str, streams: set[StreamId]) -> str:
    """A GLOBAL state in which these streams start over."""

    def is_kept(entry: bytes) -> bool:
        return stream_id(json.loads(entry)["stream_descriptor"]) not in streams

    message = rawjson.members(state.encode())
    shared = rawjson.members(message["global"])
    kept = filter(is_kept, map(bytes, rawjson.elements(shared["stream_states"])))
    shared["stream_states"] = Raw(b"[%b]" % b",".join(kept))
    return rawjson.join(message | {"global": Raw(rawjson.join(shared))}).decode()
