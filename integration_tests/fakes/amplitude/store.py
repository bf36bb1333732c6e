"""The uploaded events, filed by the UTC hour of their upload, and which of them have loaded by when."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from integration_tests.fakes.amplitude.events import Event
from integration_tests.fakes.amplitude.zip_format import Content

HOUR = timedelta(hours=1)
# Docs, Export API: the hour from 20:00 starts loading at 21:00 and can be exported at 23:00.
LOADED_AFTER = 3 * HOUR
# Docs, Export API: earlier data is grouped by day.
HOURLY_SINCE = datetime(2014, 11, 12, tzinfo=UTC)


@dataclass(frozen=True)
class Upload:
    line: bytes
    event: Event | None = None  # None for a raw line, which need not be JSON


@dataclass
class Period:
    """The data of one hour, or of one day before `HOURLY_SINCE`."""

    start: datetime
    loaded_at: datetime
    uploads: list[Upload] = field(default_factory=list)
    prepared: tuple[Content, ...] = ()
    prepared_events: int = 0
    complete: bool = True

    @property
    def size(self) -> int:
        return len(self.uploads) + self.prepared_events


def period_start(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        raise ValueError(f"{moment} needs a time zone")
    hour = datetime.fromtimestamp(moment.timestamp() // 3600 * 3600, UTC)
    return hour if hour >= HOURLY_SINCE else hour.replace(hour=0)


class EventStore:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._periods: dict[datetime, Period] = {}
        self._events: list[Event] = []

    @property
    def events(self) -> list[Event]:
        with self._lock:
            return list(self._events)

    def add(self, at: datetime, uploads: list[Upload]) -> None:
        with self._lock:
            self._period(at).uploads += uploads
            self._events += [upload.event for upload in uploads if upload.event is not None]

    def add_prepared(self, hour: datetime, members: Iterable[bytes], count: int) -> None:
        contents = tuple(map(Content.of, members))
        with self._lock:
            period = self._period(hour)
            period.prepared += contents
            period.prepared_events += count

    def delay(self, hour: datetime, until: datetime) -> None:
        with self._lock:
            self._period(hour).loaded_at = until

    def loaded(self, first: datetime, last: datetime, now: datetime, *, partial: bool) -> list[Period]:
        """Copies of the periods from `first` to `last` that have something to export, oldest first."""
        # Assumption: a range that touches a day from before `HOURLY_SINCE` gets all of that day.
        first = period_start(first)
        found = []
        with self._lock:
            for start in sorted(start for start in self._periods if first <= start <= last):
                period = self._periods[start]
                if now >= period.loaded_at:
                    found.append(replace(period, uploads=list(period.uploads)))
                elif partial and now >= start + HOUR:
                    half = period.uploads[: len(period.uploads) // 2]
                    found.append(Period(start, period.loaded_at, half, complete=False))
        return [period for period in found if period.uploads or period.prepared]

    def _period(self, moment: datetime) -> Period:
        start = period_start(moment)
        return self._periods.setdefault(start, Period(start, start + LOADED_AFTER))
