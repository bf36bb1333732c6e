"""After any mix of uploads, late hours, refusals, kills and pauses, one more sync leaves ClickHouse equal."""

import random
from dataclasses import replace

import pytest

from integration_tests.amplitude.exports import HOUR, is_export, uuids
from integration_tests.fakes.server import Response
from integration_tests.harness import catalog_of, run


@pytest.mark.parametrize("seed", range(4))
def test_clickhouse_ends_equal_to_amplitude(seed, amplitude, clock, read, db):
    rng, catalog, state = random.Random(seed), catalog_of("source-amplitude", ["events"]), None
    amplitude.quirks.partial_hours, amplitude.quirks.repeated_lines = seed % 2 == 0, seed == 3

    def sync(*, killed):
        """A kill lets through only the start of the output. The states of that part are the ones that are saved."""
        lines = read(state=state).succeeded().stdout.splitlines(keepends=True)
        passed = b"".join(lines[: rng.randrange(len(lines)) if killed else None])
        written = run("destination-clickhouse", "write", config=db.config, catalog=catalog, stdin=passed).succeeded()
        return written.saved_state or state

    def misbehave(request, handle):
        fault = faults.pop() if faults and is_export(request) else None
        if isinstance(fault, int):
            return Response(fault)
        response = handle(request)
        return replace(response, cut_after=100) if fault and response.status == 200 else response

    amplitude.intercept = misbehave
    for _ in range(6):
        for _ in range(rng.randrange(1, 12)):
            amplitude.upload(rng.randrange(1, 9))
            if rng.random() < 0.3:
                amplitude.delay_hour(clock.now, until=clock.now + rng.randrange(4, 48) * HOUR)
            clock.advance(hours=rng.choice([1, 1, 1, 2, 7, 24 * 5]))
        amplitude.export.too_large_above = rng.choice([None, 10, 25])
        faults = [None, rng.choice([None, 429, 500, 504, "cut"]), None]
        state = sync(killed=rng.random() < 0.5)
    clock.advance(days=3)
    sync(killed=False)

    assert sorted(db.column("SELECT uuid FROM events_current")) == uuids(amplitude.events)
