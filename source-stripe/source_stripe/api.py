"""The one module that speaks to Stripe."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import requests
from msgspec import Raw

from connector_kit import rawjson
from connector_kit.errors import ConfigError, Failure
from connector_kit.http import Http, RateLimited, Retry, vendor_time
from source_stripe.settings import Settings

VERSION = "2022-11-15"


class Missing(Exception):
    """Stripe has no such object."""


@dataclass(frozen=True)
class Object:
    """One of Stripe's objects as it was at one moment, with its values still encoded."""

    members: dict[str, Raw]
    read_at: int

    def get(self, name: str) -> Any:
        return msgspec.json.decode(self.members.get(name, rawjson.NULL))


class Api:
    def __init__(self, settings: Settings) -> None:
        headers = {"Stripe-Version": VERSION}
        if settings.account_id:
            headers["Stripe-Account"] = settings.account_id
        self._http = Http("Stripe", settings.url, (settings.key, ""), headers)

    def get(self, path: str, params: Mapping[str, Any]) -> Object:
        return self._http.get(f"/v1/{path}", params, _read)

    def pages(self, path: str, params: Mapping[str, Any]) -> Iterator[list[Object]]:
        """Newest first."""
        params = {**params, "limit": 100}
        while True:
            page = self.get(path, params)
            objects = [Object(rawjson.members(raw), page.read_at) for raw in rawjson.elements(page.members["data"])]
            yield objects
            if not page.get("has_more"):
                return
            if not objects or objects[-1].get("id") == params.get("starting_after"):
                raise Failure(f"Stripe's list of {path} says it has more, but does not move on. Sync again later.")
            params["starting_after"] = objects[-1].get("id")


def _read(response: requests.Response) -> Object:
    status = response.status_code
    request_id = f"Request-Id: {response.headers.get('Request-Id')}"
    if status == 429:
        raise RateLimited("the account's rate limit is reached")
    if status >= 500:
        raise Retry(f"HTTP {status}, {request_id}")
    if status == 401:
        raise ConfigError(f"Stripe refused the `client_secret`. Copy a current key. ({request_id})", ends_sync=True)
    if status == 403:
        raise ConfigError(f"Stripe denied access. Give this key read permission. ({request_id})")
    if status == 404 and "resource_missing" in response.text:
        raise Missing
    if status != 200:
        raise Failure(f"Stripe refused a request with HTTP {status}. ({request_id})")
    try:
        return Object(rawjson.members(response.content), int(vendor_time(response).timestamp()))
    except ValueError:
        raise Retry("the answer is not JSON") from None
