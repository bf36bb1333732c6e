"""The Dashboard REST API: daily users, daily session length and the list of event types."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any, Literal

from integration_tests.fakes.amplitude.limits import Limits
from integration_tests.fakes.amplitude.project import Call
from integration_tests.fakes.amplitude.records import Record, Records
from integration_tests.fakes.amplitude.refusals import check_retention, invalid_chart, refusal
from integration_tests.fakes.server import Response

Chart = dict[str, Any]

_NO_VALUE = "(none)"  # Observed: the label of the users who lack the property
_MOST_GROUPS = 100  # Docs, Group-by
_SESSIONS_COST = 4  # Docs, Dashboard REST API
_BUILT_IN_PROPERTIES = {
    *("version", "country", "city", "region", "DMA", "language"),
    *("platform", "os", "device", "device_type", "start_version", "paying"),
}


class Dashboard:
    """Charts hold what a test sets, whatever was uploaded: Amplitude's do not match its export either."""

    def __init__(self, limits: Limits) -> None:
        self.event_types = Records(_event_type)
        # Observed: now and then a series is not as long as xValues, and a later answer is sound.
        self.short_answers = 0  # how many of the next charts lack their last value
        self._limits = limits
        self._users: dict[str, dict[date, dict[str, int]]] = {"active": {}, "new": {}}
        self._session_lengths: dict[date, float] = {}
        self._cache: dict[str, tuple[datetime, Chart]] = {}
        self._lock = threading.Lock()

    def set_users(self, day: date, users: int | Mapping[str, int], metric: Literal["active", "new"] = "active") -> None:
        """Set a day's users by country, or as one number if none of them has a country."""
        with self._lock:
            self._users[metric][day] = {_NO_VALUE: users} if isinstance(users, int) else dict(users)

    def set_session_length(self, day: date, seconds: float) -> None:
        with self._lock:
            self._session_lengths[day] = seconds

    def users(self, call: Call) -> Response:
        days, metric, group = _days(call), _metric(call), _group(call)
        self._limits.charge(len(days) * (call.quirks.grouped_cost if group else 1), call)

        def draw() -> Chart:
            counts = [self._users[metric].get(day, {}) if day <= _today(call) else {} for day in days]
            if group == "country":
                return _grouped(counts, call)
            totals = [sum(by_country.values()) for by_country in counts]
            if group:
                return _grouped([{_NO_VALUE: total} if total else {} for total in totals], call)
            # Observed: the label of an ungrouped series is the integer 0.
            return {**_single(totals, call), "seriesCollapsed": [[0]], "seriesLabels": [0]}

        return self._chart(days, draw, call)

    def average_sessions(self, call: Call) -> Response:
        days = _days(call)
        self._limits.charge(len(days) * _SESSIONS_COST, call)

        def draw() -> Chart:
            # Observed: a day without sessions is 0 or 0.0.
            lengths = [self._session_lengths.get(day, 0) if day <= _today(call) else 0.0 for day in days]
            return _single(lengths, call)

        return self._chart(days, draw, call)

    def events_list(self, call: Call) -> Response:
        # Docs, Dashboard REST API: hidden events are left out.
        self._limits.charge(1, call)
        return Response.json(200, {"data": [kind for kind in self.event_types[:] if not kind["hidden"]]})

    def _chart(self, days: list[date], draw: Callable[[], Chart], call: Call) -> Response:
        query = repr((call.request.path, sorted(call.request.query.items())))
        with self._lock:
            expires, chart = self._cache.get(query, (call.now, {}))
            if call.now >= expires or not call.quirks.cached_charts:
                chart = draw()
                self._cache[query] = (call.now + _cache_life(len(days)), chart)
            if self.short_answers > 0:
                self.short_answers -= 1
                chart = {**chart, "series": [series[:-1] for series in chart["series"]]}
        time = "T00:00:00" if call.request.path in call.quirks.x_values_with_time else ""
        return Response.json(200, {"data": {**chart, "xValues": [f"{day}{time}" for day in days]}})


def _today(call: Call) -> date:
    return call.now.astimezone(call.project.timezone).date()


def _days(call: Call) -> list[date]:
    """Docs, Dashboard REST API: both days are included, and are days of the project's time zone."""
    if call.request.param("s") is not None or call.request.param("i") in ("7", "30"):
        raise refusal(501, "Amplitude accepts segments and longer intervals, but this fake has no such data")
    first, last = _day("start", call), _day("end", call)
    length, longest = (last - first).days + 1, call.quirks.max_chart_days
    if length < 1:
        raise invalid_chart("end is before start")
    # Observed: a future start is refused, while the days after today of a later end are zeros.
    if first > _today(call):
        raise invalid_chart("start is in the future")
    if longest is not None and length > longest:
        raise invalid_chart(f"The range is longer than {longest} days")
    check_retention(first, call)
    return [first + timedelta(days=offset) for offset in range(length)]


def _day(name: str, call: Call) -> date:
    text = call.request.param(name) or ""
    if re.fullmatch(r"[0-9]{8}", text):
        with suppress(ValueError):
            return date.fromisoformat(text)
    raise invalid_chart(f"{name} must be formatted YYYYMMDD")


def _metric(call: Call) -> str:
    if (interval := call.request.param("i")) not in (None, "1"):
        raise invalid_chart(f"Invalid interval {interval}")
    if (metric := call.request.param("m")) not in (None, "active", "new"):
        raise invalid_chart(f"Invalid metric {metric}")
    return metric or "active"


def _group(call: Call) -> str | None:
    group = call.request.param("g")
    if group is None:
        return None
    known = group in _BUILT_IN_PROPERTIES or group.startswith("gp:")
    # Observed: some projects, new ones among them, refuse even the built-in country.
    if not known or (group == "country" and not call.project.groups_by_country):
        raise invalid_chart(f"Invalid user property {group}")
    return group


def _single(values: list[float] | list[int], call: Call) -> Chart:
    empty = call.quirks.empty_series and not any(values)
    return {"series": [] if empty else [values], "seriesMeta": [{"segmentIndex": 0}]}


def _grouped(counts: list[dict[str, int]], call: Call) -> Chart:
    totals: Counter[str] = Counter()
    for by_label in counts:
        totals.update(by_label)
    labels = [label for label, _ in totals.most_common(_MOST_GROUPS)]
    naming = call.quirks.group_labels
    return {
        "series": [[by_label.get(label, 0) for by_label in counts] for label in labels],
        **dict.fromkeys(("seriesLabels", "seriesMeta") if naming == "both" else (naming,), labels),
    }


def _cache_life(days: int) -> timedelta:
    # Docs, Chart basics.
    return timedelta(hours=1 if days <= 7 else 6 if days <= 30 else 18)


def _event_type(number: int) -> Record:
    name = f"Event {number}"
    flags = ("non_active", "deleted", "hidden", "flow_hidden", "timeline_hidden", "autohidden", "in_waitroom")
    return {
        "id": 9000 + number,
        "value": name,
        "name": name,
        "display": name,
        "totals": 40 * number,
        "totals_delta": -1.0 if number % 2 else 0,  # Observed: an integer or a float
        "waitroom_approved": None,
        **dict.fromkeys(flags, False),
    }
