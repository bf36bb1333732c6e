"""A sync of ten times the events over ten times the days, and the table that it leaves."""

from benchmarks import layout, pipeline
from benchmarks.data import DAYS, generate
from benchmarks.findings import Finding
from benchmarks.measure import Run, repeat
from benchmarks.options import Options
from benchmarks.server import fresh_server

_FACTOR = 10
_SAME_MEMORY = 1.1  # a peak varies by a few percent from run to run


def findings(options: Options) -> list[Finding]:
    small, events = pipeline.syncs(options), generate(_FACTOR * options.events, _FACTOR * DAYS)
    of_table: list[Finding] = []

    def attempt() -> Run:
        with fresh_server() as server:
            run = pipeline.sync(events, server)
            if not of_table:
                of_table.extend(layout.findings(server, events, options.runs))
        return run

    label = f"{events.count:,} events"
    large = repeat(f"headrace sync, {label}", attempt, options.large_runs)
    basis = f"{large.seconds:.1f} s against {small.seconds:.1f} s for {options.events:,}"
    found = [Finding(f"{label}: time", large.seconds / small.seconds, "{:.2f}x", ("at most", 11), basis)]
    for connector in ("source-amplitude", "destination-clickhouse"):
        peak, before = large.peak_mb(connector), small.peak_mb(connector)
        measure, basis = f"{label}: memory of {connector}", f"{peak:.0f} MB against {before:.0f} MB"
        found.append(Finding(measure, peak / before, "{:.2f}x", ("at most", _SAME_MEMORY), basis))
    return found + of_table
