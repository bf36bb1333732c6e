"""When a failed attempt is followed by another, and after how long."""

from collections.abc import Sequence
from itertools import takewhile

from integration_tests.fakes.platform.attempt import Attempt

_WAITS = (10, 30, 90, 270)  # seconds, after each attempt in a row without progress
_MOST_WITHOUT_PROGRESS = 10
_MOST_WITH_PROGRESS = 20


def wait_before_retry(attempts: Sequence[Attempt]) -> int | None:
    """None if the job is over."""
    failures = attempts[-1].failures
    if not failures or failures[0].type == "config_error":
        return None
    fruitless = sum(not attempt.committed for attempt in attempts)
    in_a_row = len(list(takewhile(lambda attempt: not attempt.committed, reversed(attempts))))
    if (
        in_a_row > len(_WAITS)
        or fruitless >= _MOST_WITHOUT_PROGRESS
        or len(attempts) - fruitless >= _MOST_WITH_PROGRESS
    ):
        return None
    return _WAITS[in_a_row - 1] if in_a_row else 0
