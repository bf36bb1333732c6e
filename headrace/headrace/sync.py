"""One source's sync: discover, then read into the destination, keeping each state that comes back."""

import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from connector_kit.concurrency import background
from connector_kit.files import StreamId
from headrace import catalog
from headrace.connector import Connector
from headrace.pipeline import Source, own_command
from headrace.relay import relay
from headrace.state import StateStore, echoed_state
from headrace.warehouse import Warehouse

Log = Callable[[str, str], None]
_SAVE_SECONDS = 1.0


@dataclass
class Result:
    rows: Counter[StreamId] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)


def sync_source(source: Source, warehouse: Warehouse, log: Log) -> Result:
    with Connector(source.name, (*source.command, "discover"), {"config": source.config}, log) as discovery:
        catalogs = [message["catalog"] for message in discovery.messages() if message["type"] == "CATALOG"]
        if not discovery.wait() or not catalogs:
            return Result(errors=discovery.errors or [f"{source.name} gave no catalog. Is it an Airbyte source?"])
    streams = [catalog.configure(stream) for stream in catalog.choose(source, catalogs[-1]["streams"])]
    store = StateStore(warehouse.client, warehouse.database(source.database), source.name)
    resumed = [catalog.stream_id(entry["stream"]) for entry in streams if entry["sync_mode"] == "incremental"]
    reading = {"config": source.config, "catalog": {"streams": streams}, "state": store.load(resumed)}
    writing = {"config": {**warehouse.config, "database": source.database}, "catalog": {"streams": streams}}
    result = Result(Counter({catalog.stream_id(entry["stream"]): 0 for entry in streams}))
    with (
        Connector(source.name, (*source.command, "read"), reading, log) as reader,
        Connector("The destination", (*own_command("destination_clickhouse"), "write"), writing, log) as writer,
    ):
        feeding = background(_feed, reader, writer)
        _keep_states(writer, store, result)
        if not writer.wait():
            reader.stop()
        feeding.result()
        result.errors += reader.errors or writer.errors
    return result


def _feed(reader: Connector, writer: Connector) -> None:
    with suppress(BrokenPipeError), writer.stdin:
        relay(reader.stdout, writer.stdin, reader.hear)
        if not reader.wait():
            failed: dict[str, Any] = {"type": "TRACE", "trace": {"type": "ERROR"}}
            writer.stdin.write(b"\n" + json.dumps(failed).encode() + b"\n")


def _keep_states(writer: Connector, store: StateStore, result: Result) -> None:
    unsaved, saved_at = {}, time.monotonic()
    for line in writer.stdout:
        if (message := writer.hear(line)) and message["type"] == "STATE":
            stream, unsaved[stream], count = echoed_state(line)
            result.rows[stream] += count
            if time.monotonic() - saved_at > _SAVE_SECONDS:
                store.save(unsaved)
                unsaved, saved_at = {}, time.monotonic()
    store.save(unsaved)
