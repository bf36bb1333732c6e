"""source-stripe against Airbyte's, each backfilling charges to a file on its default settings."""

import statistics
from dataclasses import dataclass
from functools import cache

from benchmarks.charges import LATENCY, RATE, BusyStripe
from benchmarks.findings import Finding
from benchmarks.measure import Run, Runs, repeat, require
from benchmarks.options import Options
from benchmarks.programs import AIRBYTE_STRIPE, SOURCE_STRIPE, Command, read, records, scratch
from benchmarks.projection import project


@dataclass(frozen=True)
class Backfills:
    runs: Runs
    requests: float  # these three are medians
    refused: float
    share_of_limit: float  # from the first request to the last answer


def findings(options: Options) -> list[Finding]:
    name, ours = AIRBYTE_STRIPE.name, backfills(options)
    theirs = project(name, _backfill_with_airbyte, options.charge_sizes, options.runs)
    ratio = theirs.seconds / ours.runs.seconds
    basis = f"{ours.runs.seconds:.1f} s against {theirs.account}, at {LATENCY * 1000:.0f} ms a request"
    traffic = f"{ours.requests:.0f} requests answered, {ours.refused:.0f} refused"
    return [
        Finding(f"source-stripe against {name}", ratio, "{:.2f}x", ("at least", 6), basis),
        Finding(f"Its share of the limit of {RATE} requests/s", ours.share_of_limit, "{:.0%}", None, traffic),
    ]


@cache
def backfills(options: Options) -> Backfills:
    traffic = []

    def attempt() -> Run:
        with BusyStripe(options.charges) as fake:
            run = _backfill(SOURCE_STRIPE, fake)
        requests, span = len(fake.answered), max(fake.answered) - min(fake.answered) + LATENCY
        traffic.append((requests, fake.limits.refused.total(), requests / span / RATE))
        return run

    runs = repeat("source-stripe", attempt, options.runs)
    return Backfills(runs, *map(statistics.median, zip(*traffic, strict=True)))


def _backfill_with_airbyte(charges: int) -> Run:
    with BusyStripe(charges) as fake:
        return _backfill(AIRBYTE_STRIPE.command(fake.url), fake)


def _backfill(source: Command, fake: BusyStripe) -> Run:
    with scratch() as folder:
        run = read(source, fake.config(), "charges", folder)
        ids = [charge["id"] for charge in records(folder, "id")]
    require(len(ids), len(fake.ids), "Charges")
    require(len(set(fake.ids).difference(ids)), 0, "Charges left out")
    return run
