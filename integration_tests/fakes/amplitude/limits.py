"""Amplitude's rate limits: requests at once, and query cost over time on the fake's clock."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from integration_tests.fakes.amplitude.project import Call
from integration_tests.fakes.amplitude.refusals import Refusal, invalid_chart, refusal


class Gauge:
    """Counts the requests in progress, and remembers the most there have been."""

    def __init__(self) -> None:
        self.peak = 0
        self._current = 0
        self._lock = threading.Lock()

    @contextmanager
    def counting(self) -> Iterator[None]:
        with self._lock:
            self._current += 1
            self.peak = max(self.peak, self._current)
        try:
            yield
        finally:
            with self._lock:
                self._current -= 1


@dataclass(frozen=True)
class _Charge:
    at: float
    cost: int


class Limits:
    """One API's allowance. Assumption: a refused request uses none of it."""

    def __init__(self, at_once: int, budgets: dict[int, int]) -> None:
        self.at_once = at_once
        self.budgets = budgets  # a window's length in seconds -> the cost allowed in it
        self.throttled = 0
        self._running = 0
        self._charges: list[_Charge] = []
        self._lock = threading.Lock()

    @property
    def spent(self) -> int:
        with self._lock:
            return sum(charge.cost for charge in self._charges)

    @contextmanager
    def slot(self, call: Call) -> Iterator[None]:
        with self._lock:
            if self._running >= self.at_once:
                raise self._throttle(f"{self.at_once} concurrent requests", 1, call)
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1

    def charge(self, cost: int, call: Call) -> None:
        with self._lock:
            for window, budget in self.budgets.items():
                if wait := self._wait(cost, window, budget, call):
                    raise self._throttle(f"{budget} cost per {window // 60} minutes", wait, call)
            self._charges.append(_Charge(call.now.timestamp(), cost))

    def _wait(self, cost: int, window: int, budget: int, call: Call) -> float:
        """The seconds until `cost` fits in one budget."""
        if cost > budget:
            if call.quirks.oversized_query == "invalid":
                raise invalid_chart(f"The query costs {cost}, and the limit is {budget}")
            if call.quirks.oversized_query == "throttled":
                return window
        now, room = call.now.timestamp(), max(budget - cost, 0)
        for charge in reversed(self._charges):
            counted_from = charge.at - (charge.at % window if call.quirks.budget_windows == "fixed" else 0)
            if counted_from + window <= now:
                break
            room -= charge.cost
            if room < 0:
                return counted_from + window - now
        return 0

    def _throttle(self, limit: str, wait: float, call: Call) -> Refusal:
        # Docs, Dashboard REST API: the 429 says which limit was exceeded. Assumption: the text.
        self.throttled += 1
        headers = {"Retry-After": str(math.ceil(wait))} if call.quirks.retry_after else {}
        return refusal(429, f"Exceeded the limit of {limit}", call.quirks.throttled_body, headers)
