"""Helpers for tests of the export."""

from datetime import UTC, datetime, timedelta

HOUR = timedelta(hours=1)
START = datetime(2025, 3, 1, tzinfo=UTC)


def uuids(events):
    return sorted(event["uuid"] for event in events)


def is_export(request):
    return request.path == "/api/2/export"


def window(request):
    """Its first hour, and its length in hours."""
    start, end = (datetime.fromisoformat(request.param(name)).replace(tzinfo=UTC) for name in ("start", "end"))
    return start, (end - start) // HOUR + 1


def windows(fake):
    return sorted(window(request) for request in fake.requests if is_export(request))


def upload_hourly(fake, hours, each=1, start=START):
    for hour in range(hours):
        fake.upload(each, at=start + hour * HOUR)


def spoil_exports(fake, spoil, times=1):
    """Pass the first archives through `spoil`."""
    remaining = iter(range(times))

    def intercept(request, handle):
        response = handle(request)
        spoils = is_export(request) and response.status == 200 and next(remaining, None) is not None
        return spoil(response) if spoils else response

    fake.intercept = intercept
