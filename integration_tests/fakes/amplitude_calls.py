"""Requests to the fake of Amplitude, as its own tests make and read them."""

import gzip
import json
from datetime import UTC, date, datetime, timedelta
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import requests
from requests import Response

from integration_tests.fakes.amplitude import FakeAmplitude

NOW = datetime(2025, 3, 10, 15, 2, tzinfo=UTC)
TODAY, YESTERDAY = date(2025, 3, 10), date(2025, 3, 9)
EXPORT, USERS, SESSIONS = "/api/2/export", "/api/2/users", "/api/2/sessions/average"


def hour(number: int) -> datetime:
    return NOW.replace(hour=number, minute=0)


def get(fake: FakeAmplitude, path: str, **params: str) -> Response:
    return requests.get(fake.url + path, params, auth=(fake.api_key, fake.secret_key), timeout=10)


def data(fake: FakeAmplitude, path: str, **params: str) -> Any:
    return get(fake, path, **params).json()["data"]


def export(fake: FakeAmplitude, start: str = "20250310T00", end: str = "20250310T23") -> Response:
    return get(fake, EXPORT, start=start, end=end)


def chart(fake: FakeAmplitude, path: str = USERS, days: int = 2, **params: str) -> Response:
    """The chart of the `days` that end today."""
    start = TODAY - timedelta(days=days - 1)
    return get(fake, path, start=f"{start:%Y%m%d}", end=f"{TODAY:%Y%m%d}", **params)


def archive(response: Response) -> ZipFile:
    return ZipFile(BytesIO(response.content))


def members(response: Response) -> list[bytes]:
    zipped = archive(response)
    return [zipped.read(name) for name in zipped.namelist() if name.endswith(".json.gz")]


def exported(response: Response) -> list[dict[str, Any]]:
    lines = (line for member in members(response) for line in gzip.decompress(member).splitlines())
    return [json.loads(line) for line in lines if line]


def details(response: Response) -> tuple[int, str]:
    return response.status_code, response.json()["error"]["metadata"]["details"]
