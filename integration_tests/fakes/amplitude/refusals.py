"""Amplitude's error responses. Endpoints raise them, and the server sends them."""

import json
from datetime import date
from http import HTTPStatus

from integration_tests.fakes.amplitude.project import Call
from integration_tests.fakes.amplitude.quirks import BodyForm
from integration_tests.fakes.server import Response


class Refusal(Exception):
    def __init__(self, response: Response) -> None:
        super().__init__(response.status)
        self.response = response


def refusal(status: int, details: str, form: BodyForm = "json", headers: dict[str, str] | None = None) -> Refusal:
    # Observed: a JSON error holds its text in error.metadata.details. Assumption: the other forms.
    error = {"http_code": status, "type": "unspecified", "metadata": {"details": details}}
    title = f"{status}: {HTTPStatus(status).phrase}"
    content_type, body = {
        "json": ("application/json", json.dumps({"error": error})),
        "text": ("text/plain", details),
        "html": ("text/html", f"<html><title>{title}</title><body>{details}</body></html>"),
        "empty": ("text/plain", ""),
    }[form]
    return Refusal(Response(status, body.encode(), {"Content-Type": content_type, **(headers or {})}))


def invalid_chart(details: str) -> Refusal:
    # Observed for a refused grouping. Assumption: other bad chart queries get the same envelope.
    error = {
        "http_code": 400,
        "type": "invalid",
        "message": "Invalid chart definition",
        "metadata": {"details": details},
    }
    return Refusal(Response.json(400, {"error": error}))


def missing_add_on(feature: str, call: Call) -> Refusal:
    # Observed: the status is 403, as for bad credentials. Assumption: the text.
    return refusal(403, f"Your plan does not include {feature}", call.quirks.add_on_body)


def check_retention(first_day: date, call: Call) -> None:
    # Observed: a range that starts too early is refused whole, and the answer names the cutoff.
    cutoff = call.project.cutoff_date
    if cutoff is None or first_day >= cutoff or call.request.path not in call.quirks.date_restricted_paths:
        return
    error = {
        "type": "date restricted",
        "message": "Date too far back",
        "metadata": {"details": f"{first_day} is before cutoff date of {cutoff}", "cutoff_date": str(cutoff)},
    }
    nested = call.quirks.date_restricted_form == "nested"
    raise Refusal(Response.json(403, {"error": error} if nested else error))
