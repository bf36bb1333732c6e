"""How long to keep trying, for every outside system."""

import random
import time
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Patience:
    """Waits that double from `first` up to `longest`, for `total` seconds after the first failure."""

    total: float
    first: float = 0.5
    longest: float = 30.0

    def waits(self) -> Iterator[float]:
        deadline, wait = time.monotonic() + self.total, self.first
        while True:
            yield wait * random.uniform(0.75, 1.0)  # so that parallel callers drift apart
            wait = min(wait * 2, self.longest)
            if time.monotonic() + wait / 2 > deadline:
                return
