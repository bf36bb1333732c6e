"""Amplitude events in bulk, compressed beforehand, so that the fake is not what is measured."""

import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from integration_tests.fakes.amplitude import FakeAmplitude, make_event

START = datetime(2025, 1, 1, tzinfo=UTC)
_DAY_MARK, _ID_MARK = b"2025-01-01", b"ffffffff-"


class Events:
    """`count` events, spread evenly over whole days. Each day repeats the first with new dates and ids."""

    def __init__(self, count: int, days: int) -> None:
        rng, per_day = random.Random(1), count // days
        self.count, self.days = per_day * days, days
        self._hours = [[] for _ in range(24)]
        for number in range(per_day):
            moment = START + timedelta(days=number / per_day)
            event = make_event(moment, rng)
            event["uuid"] = _ID_MARK.decode() + event["uuid"][9:]
            self._hours[moment.hour].append(json.dumps(event, separators=(",", ":")).encode() + b"\n")
        self.mean_bytes = sum(len(line) for hour in self._hours for line in hour) / per_day
        with ThreadPoolExecutor() as pool:
            self.members = list(pool.map(self._member, range(days * 24)))

    @property
    def end(self) -> datetime:
        return START + timedelta(days=self.days)

    def lines(self, hour: int) -> bytes:
        day = (START + timedelta(hours=hour)).date().isoformat().encode()
        prefix = b"%08x-" % random.Random(hour).getrandbits(32)
        return b"".join(self._hours[hour % 24]).replace(_DAY_MARK, day).replace(_ID_MARK, prefix)

    def _member(self, hour: int) -> bytes:
        return gzip.compress(self.lines(hour), compresslevel=6)

    def serve(self, fake: FakeAmplitude) -> None:
        for hour, member in enumerate(self.members):
            fake.serve_prepared(START + timedelta(hours=hour), [member], len(self._hours[hour % 24]))
