"""source-amplitude's peak memory on one archive, and on one ten times larger."""

import tempfile
from datetime import timedelta
from pathlib import Path

from benchmarks.data import START, Events
from benchmarks.measure import BIN, count_records, measure, options, require
from integration_tests.fakes.amplitude import FakeAmplitude
from integration_tests.fakes.clock import Clock
from integration_tests.harness import catalog_of


def peak_mb(copies: int, events: Events) -> float:
    """The archive is a single gzip file, the hardest case: `copies` times a day's events."""
    member = b"".join(events.members) * copies
    with FakeAmplitude(Clock(START + timedelta(days=9))) as fake, tempfile.TemporaryDirectory() as name:
        fake.serve_prepared(START, [member])
        folder, config = Path(name), fake.config() | {"start_date": START.date().isoformat()}
        files = options(folder, config=config, catalog=catalog_of("source-amplitude", ["events"]))
        with (folder / "output").open("wb") as output:
            run = measure([BIN / "source-amplitude", "read", *files], ["source-amplitude"], stdout=output)
        require(count_records(folder / "output"), events.count * copies, "source-amplitude")
    return run.peak_mb["source-amplitude"]


def report() -> None:
    events = Events(100_000, days=1)
    for copies in (1, 10):
        print(f"source-amplitude, one archive of {events.count * copies:,} events: {peak_mb(copies, events):.0f} MB")


if __name__ == "__main__":
    report()
