"""A slow peer's time for all the records, from runs on fewer.

Its start-up is counted once, like ours. To scale a short run's whole time would count it many times over.
"""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.measure import Run, repeat
from benchmarks.options import Sizes


@dataclass(frozen=True)
class Projection:
    seconds: float
    account: str  # of how it was reached


def project(name: str, attempt: Callable[[int], Run], sizes: Sizes, runs: int) -> Projection:
    """`attempt` takes a number of records."""
    count = min(sizes.peer, sizes.full)
    loaded = repeat(f"{name}, {count:,} {sizes.noun}", lambda: attempt(count), runs)
    if count == sizes.full:
        return Projection(loaded.seconds, f"{loaded.seconds:.1f} s")
    idle = repeat(f"{name}, {sizes.fewest} {sizes.noun}", lambda: attempt(sizes.fewest), runs)
    each = (loaded.seconds - idle.seconds) / (count - sizes.fewest)
    seconds = loaded.seconds + each * (sizes.full - count)
    basis = f"{loaded.seconds:.1f} s for {count:,} {sizes.noun} and {idle.seconds:.1f} s for {sizes.fewest}"
    return Projection(seconds, f"{seconds:.1f} s (projected from {basis})")
