"""Keeps each stream's state beside its rows, in the table `_headrace_state` of the source's database."""

import json
from collections.abc import Collection, Mapping
from datetime import UTC, datetime

from connector_kit import rawjson
from connector_kit.files import StreamId
from destination_clickhouse import design
from destination_clickhouse.catalog import Stream
from destination_clickhouse.client import Client
from destination_clickhouse.database import Database
from destination_clickhouse.kinds import Simple
from destination_clickhouse.table import EXTRACTED_AT

TABLE = "_headrace_state"
SHARED = StreamId(None, "")  # stands for a GLOBAL or LEGACY state, which covers all of a source's streams

_KEY = ("source", "namespace", "stream")
_STREAM = Stream(
    StreamId(None, TABLE), {(name,): Simple.TEXT for name in (*_KEY, "state")}, key=tuple((name,) for name in _KEY)
)


class StateStore:
    def __init__(self, client: Client, database: Database, source: str) -> None:
        self._client, self._sql, self._source = client, database.sql, source
        database.conform(TABLE, design.extend(_STREAM, database.find(TABLE)).table)

    def load(self, streams: Collection[StreamId]) -> bytes:
        """The state file for these streams."""
        rows = self._client.query(
            f"SELECT namespace, stream, state FROM {self._sql.qualified(TABLE)} FINAL WHERE source = %(source)s",
            source=self._source,
        )
        states = [state for namespace, name, state in rows if StreamId(namespace or None, name) in (*streams, SHARED)]
        return f"[{','.join(states)}]".encode()

    def save(self, states: Mapping[StreamId, bytes]) -> None:
        now = datetime.now(UTC)
        rows = [(self._source, stream.namespace or "", stream.name, state, now) for stream, state in states.items()]
        if rows:
            self._client.insert_values(self._sql.insert(TABLE, (*_KEY, "state", EXTRACTED_AT)), rows)


def echoed_state(line: bytes) -> tuple[StreamId, bytes, int]:
    """From a STATE line: its stream, the state with every digit intact, and the number of records that it covers."""
    state = rawjson.members(rawjson.members(line)["state"])
    count = int(json.loads(bytes(state.pop("destinationStats")))["recordCount"])
    state.pop("sourceStats", None)
    position = json.loads(bytes(state.get("stream", rawjson.NULL)))
    descriptor = position["stream_descriptor"] if position else {"name": SHARED.name}
    return StreamId(descriptor.get("namespace") or None, descriptor["name"]), rawjson.join(state), count
