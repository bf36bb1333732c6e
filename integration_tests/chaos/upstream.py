"""Changes both fakes between syncs, and remembers what each stream should have held at each sync."""

from datetime import UTC, datetime, timedelta
from random import Random

from integration_tests.stripe.test_any_history import STREAMS, History
from integration_tests.stripe.truth import truth

START = datetime(2025, 3, 10, tzinfo=UTC)
SOURCE_OF = {"events": "amplitude", **dict.fromkeys(STREAMS, "stripe")}


class Upstream:
    def __init__(self, amplitude, stripe, seed):
        self._amplitude, self._stripe, self._clock = amplitude, stripe, stripe.clock
        self._random, self._history = Random(f"uploads {seed}"), History(stripe, None, None, seed)
        self.snapshots = {}  # the time of a sync -> stream -> key -> fields

    @property
    def now(self):
        return self.snapshots[self._clock.timestamp]

    def change(self):
        """Hours pass after the last change, so that no overlap of two syncs can make up for a lost row."""
        began = self._clock.now
        for _ in range(2):
            self._history.change()
        self._clock.advance(hours=self._random.randint(8, 14))
        for _ in range(12):
            moment = began + timedelta(seconds=self._random.randrange(self._clock.timestamp - int(began.timestamp())))
            self._amplitude.upload(self._random.randint(1, 60), at=moment)
        events = {event["uuid"]: event for event in self._amplitude.exportable_events()}
        self.snapshots[self._clock.timestamp] = {"events": events, **{s: truth(self._stripe, s) for s in STREAMS}}
