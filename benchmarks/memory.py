"""Each connector's peak memory, and source-amplitude's when all the events come as one file."""

from benchmarks import amplitude, pipeline, stripe
from benchmarks.data import generate
from benchmarks.findings import Finding
from benchmarks.measure import Runs, repeat
from benchmarks.options import Options

LIMIT_MB = 300


def findings(options: Options) -> list[Finding]:
    events, syncs = generate(options.events), pipeline.syncs(options)
    one_file = repeat("one file", lambda: amplitude.read_with_ours(events, as_one_file=True), options.runs)
    in_sync = f"in a sync of {events.count:,} events"
    return [
        _peak("source-amplitude", syncs, in_sync),
        _peak("source-amplitude", one_file, "all of them in one gzip file of one archive", ", one large file"),
        _peak("destination-clickhouse", syncs, in_sync),
        _peak("source-stripe", stripe.backfills(options).runs, f"in a backfill of {options.charges:,} charges"),
    ]


def _peak(connector: str, runs: Runs, basis: str, case: str = "") -> Finding:
    measure = f"Peak memory of {connector}{case}"
    return Finding(measure, runs.peak_mb(connector), "{:.0f} MB", ("under", LIMIT_MB), basis)
