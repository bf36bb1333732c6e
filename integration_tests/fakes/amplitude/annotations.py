"""The Chart Annotations API. Annotations are stored in the shape of version 3, and version 2 is derived."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from integration_tests.fakes.amplitude.project import Call
from integration_tests.fakes.amplitude.quirks import Quirks
from integration_tests.fakes.amplitude.records import Record, Records
from integration_tests.fakes.amplitude.refusals import refusal
from integration_tests.fakes.server import Response

# Docs, Chart Annotations API: a time has an offset, which need not be UTC.
_FIRST_START = datetime.fromisoformat("2025-01-01T20:00:00-08:00")


class Annotations(Records):
    def __init__(self) -> None:
        super().__init__(_annotation)

    def v2(self, call: Call) -> Response:
        if not call.quirks.annotations_v2:
            raise refusal(404, "404: Not Found", "html")
        return Response.json(200, {"data": [_as_v2(annotation, call) for annotation in self[:]]})

    def v3(self, call: Call) -> Response:
        category, chart = call.request.param("category"), call.request.param("chart_id")
        if category is not None and chart is not None:  # Docs, Chart Annotations API
            raise refusal(400, "Filter by category or by chart_id, not both")
        start, end = _bound("start", call), _bound("end", call)
        # Assumption: the category is given by name, and both bounds apply to an annotation's start.
        found = [
            _as_v3(annotation, call.quirks)
            for annotation in self[:]
            if category in (None, (annotation["category"] or {}).get("name"))
            and chart in (None, annotation["chart_id"])
            and (start is None or start <= _start(annotation))
            and (end is None or _start(annotation) <= end)
        ]
        return Response.json(200, {"data": found})

    def categories(self, call: Call) -> Response:
        in_use = {each["category"]["id"]: each["category"] for each in self[:] if each["category"]}
        return Response.json(200, {"data": list(in_use.values())})


def _start(annotation: Record) -> datetime:
    return datetime.fromisoformat(annotation["start"])


def _bound(name: str, call: Call) -> datetime | None:
    if (text := call.request.param(name)) is None:
        return None
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(text)).tzinfo is not None:
            return moment
    raise refusal(400, f"{name} must be an ISO 8601 time with an offset")


def _as_v2(annotation: Record, call: Call) -> Record:
    start = _start(annotation)
    zone = {"own": start.tzinfo, "utc": UTC, "project": call.project.timezone}[call.quirks.v2_date_zone]
    return {
        "id": annotation["id"],
        "date": str(start.astimezone(zone).date()),
        "label": annotation["label"],
        "details": annotation["details"],
    }


def _as_v3(annotation: Record, quirks: Quirks) -> Record:
    category = annotation["category"]
    if category is None and quirks.uncategorized == "labelled":
        category = {"id": 0, "name": "Uncategorized"}
    if category is not None:
        labelled = {"id": category["id"], quirks.category_label_key: category["name"]}
        return {**annotation, "category": labelled}
    if quirks.uncategorized == "absent":
        return {key: value for key, value in annotation.items() if key != "category"}
    return annotation


def _annotation(number: int) -> Record:
    start = _FIRST_START + timedelta(days=number - 1)
    nullable = {
        "end": (start + timedelta(hours=2)).isoformat(),
        "details": f"Notes on release {number}",
        "chart_id": f"chart-{number}",
        "category": {"id": 7, "name": "Releases"},
    }
    return {
        "id": 500 + number,
        "label": f"Release {number}",
        "start": start.isoformat(),
        **(nullable if number % 2 else dict.fromkeys(nullable)),
    }
