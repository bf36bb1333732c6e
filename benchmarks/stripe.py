"""Backfills charges that are bunched in time from a slow Stripe fake, and reports how well the rate limit is used."""

import argparse
import json
import random
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.measure import BIN, measure, options, require
from integration_tests.fakes.clock import Clock
from integration_tests.fakes.server import Handler, Request, Response
from integration_tests.fakes.stripe import FakeStripe
from integration_tests.harness import catalog_of

DAY = 86_400
DAYS, BUSY_DAYS = 400, 60
LATENCY = 0.3
RATE = 20  # the default for a live key
PROGRAM = "source-stripe"


@dataclass(frozen=True)
class Backfill:
    charges: int
    requests: int
    seconds: float  # start-up counted
    reading_seconds: float  # from the first request to the last answer
    peak_mb: float

    @property
    def share_of_limit(self) -> float:
        return self.requests / self.reading_seconds / RATE

    def __str__(self) -> str:
        return (
            f"{self.charges:,} charges in {self.seconds:.1f} s ({self.reading_seconds:.1f} s after start-up): "
            f"{self.requests} requests, {self.share_of_limit:.0%} of the rate limit, peak {self.peak_mb:.0f} MB"
        )


def backfill(charges: int = 30_000, *, scattered: bool = False) -> Backfill:
    """The busy days are consecutive, unless `scattered`."""
    with (
        FakeStripe(Clock(datetime(2025, 3, 10, tzinfo=UTC)), livemode=True) as fake,
        tempfile.TemporaryDirectory() as folder,
    ):
        made, moments = _seed(fake, charges, scattered), []

        def timed(request: Request, handle: Handler) -> Response:
            moments.append(time.perf_counter())
            response = handle(request)
            moments.append(time.perf_counter())
            return response

        fake.latency, fake.intercept = LATENCY, timed
        files = options(Path(folder), config=fake.config(), catalog=catalog_of(PROGRAM, ["charges"]))
        with Path(folder, "output.jsonl").open("w+b") as output:
            run = measure([BIN / PROGRAM, "read", *files], [PROGRAM], stdout=output)
            output.seek(0)
            read = [message["record"]["data"]["id"] for message in map(json.loads, output) if "record" in message]
    require(len(read), charges, "Stripe charges")
    require(len(made.intersection(read)), charges, "Distinct Stripe charges")
    return Backfill(charges, len(fake.requests), run.seconds, max(moments) - min(moments), run.peak_mb[PROGRAM])


def _seed(fake: FakeStripe, charges: int, scattered: bool) -> set[str]:
    chance, start = random.Random(0), fake.clock.timestamp - DAYS * DAY
    days = chance.sample(range(DAYS), BUSY_DAYS) if scattered else range(200, 200 + BUSY_DAYS)
    times = sorted(start + chance.choice(days) * DAY + chance.randrange(DAY) for _ in range(charges))
    return {fake.create("charge", created=created, event=None)["id"] for created in times}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charges", type=int, default=30_000)
    parser.add_argument("--scattered", action="store_true", help="spread the busy days over the whole time")
    arguments = parser.parse_args()
    print(backfill(arguments.charges, scattered=arguments.scattered))
