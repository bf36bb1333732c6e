"""A one-day query and the size on disk: our table of events, beside one laid out as by Airbyte's destination v2."""

import re
import statistics
import time
from dataclasses import dataclass
from datetime import date

from benchmarks.data import START, Events
from benchmarks.findings import Finding
from benchmarks.measure import require
from benchmarks.server import DATABASE, Server

_AIRBYTE = "airbyte_events"
# Every other column is nullable. None has a codec or LowCardinality.
_REQUIRED = {
    "_airbyte_raw_id": "String",
    "_airbyte_extracted_at": "DateTime64(3)",
    "_airbyte_meta": "String",
    "_airbyte_generation_id": "UInt32",
    "uuid": "String",
    "server_upload_time": "DateTime64(3)",
}
_TYPES = {
    "Bool": "Bool",
    "Int64": "Int64",
    "Float64": "Decimal(38, 9)",
    "DateTime64": "DateTime64(3)",
    "String": "String",
}
_QUERY = """
SELECT event_type, count(), uniqExact(amplitude_id) FROM {source}
WHERE event_time >= toDateTime('{day}', 'UTC') AND event_time < toDateTime('{day}', 'UTC') + INTERVAL 1 DAY
GROUP BY event_type ORDER BY event_type
SETTINGS use_query_condition_cache = 0
"""  # That cache would let a repeated query skip what the first one had to read.
_QUIET_SECONDS = 5


@dataclass(frozen=True)
class _Query:
    answer: list[tuple[str, int, int]]
    rows_read: int
    seconds: float


def findings(server: Server, events: Events, runs: int) -> list[Finding]:
    _copy_to_airbyte_layout(server)
    server.require_events(f"{_AIRBYTE} FINAL", events)
    _wait_for_merges(server)

    day = (START + (events.end - START) / 2).date()
    ours, theirs = (_query(server, source, day, runs) for source in ("events_current", f"{_AIRBYTE} FINAL"))
    require(sum(count for _, count, _ in ours.answer), events.on_day(day.isoformat()), f"Events on {day}")
    require(theirs.answer, ours.answer, "The answer from Airbyte's layout")
    our_bytes, their_bytes = (_bytes_on_disk(server, table) / events.count for table in ("events", _AIRBYTE))
    return [
        Finding(
            "One day of events_current: rows read",
            ours.rows_read / events.count,
            "{:.1%}",
            ("under", 0.05),
            f"{ours.rows_read:,} rows; Airbyte's layout {theirs.rows_read:,}",
        ),
        Finding(
            "One day of events_current: time",
            ours.seconds * 1000,
            "{:.0f} ms",
            None,
            f"Airbyte's layout {theirs.seconds * 1000:.0f} ms",
        ),
        Finding("Bytes per event on disk", our_bytes, "{:.0f}", None, f"Airbyte's layout {their_bytes:.0f}"),
    ]


def _copy_to_airbyte_layout(server: Server) -> None:
    described = server.client.execute("DESCRIBE events")
    columns = {name: _airbyte_type(name, ours) for name, ours, *_ in described if not name.startswith("_headrace_")}
    definitions = ", ".join(f"`{name}` {type}" for name, type in columns.items())
    server.client.execute(
        f"CREATE TABLE {_AIRBYTE} ({definitions}) ENGINE = ReplacingMergeTree(server_upload_time) ORDER BY uuid"
    )
    server.client.execute(f"INSERT INTO {_AIRBYTE} SELECT {', '.join(f'`{name}`' for name in columns)} FROM events")


def _airbyte_type(name: str, ours: str) -> str:
    base = re.sub(r"LowCardinality\(|Nullable\(", "", ours).partition("(")[0].rstrip(")")
    return _REQUIRED.get(name) or f"Nullable({_TYPES[base]})"


def _wait_for_merges(server: Server) -> None:
    """Neither table is optimised by hand: each is measured as the server leaves it."""
    quiet = 0
    while quiet < _QUIET_SECONDS:
        time.sleep(1)
        quiet = 0 if server.value("SELECT count() FROM system.merges") else quiet + 1


def _query(server: Server, source: str, day: date, runs: int) -> _Query:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        answer = server.client.execute(_QUERY.format(source=source, day=day))
        times.append(time.perf_counter() - started)
    return _Query(answer, server.client.last_query.progress.rows, statistics.median(times))


def _bytes_on_disk(server: Server, table: str) -> int:
    return server.value(
        f"SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = '{DATABASE}' AND table = '{table}'"
    )
