"""Stripe's error envelope (docs.stripe.com/api/errors). Many errors have no `code`."""

from integration_tests.fakes.server import Response


class StripeError(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        *,
        code: str | None = None,
        param: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        error = {
            "type": "api_error" if status >= 500 else "invalid_request_error",
            "message": message,
            "code": code,
            "param": param,
            "doc_url": code and f"https://stripe.com/docs/error-codes/{code.replace('_', '-')}",
        }
        self.response = Response.json(status, {"error": {k: v for k, v in error.items() if v}}, headers)


def no_such(noun: str, id: str, param: str = "id", status: int = 404) -> StripeError:
    return StripeError(status, f"No such {noun}: '{id}'", code="resource_missing", param=param)


def not_modelled(what: str) -> StripeError:
    """For a request that Stripe would serve and the fake cannot: better loud than wrong."""
    return StripeError(501, f"The fake of Stripe does not model {what}.", headers={"Stripe-Should-Retry": "false"})


def lock_timeout() -> Response:
    """A 429 that is not a rate limit, so it gives no reason in a header (docs.stripe.com/rate-limits)."""
    message = "This object cannot be accessed right now because another request or process is accessing it."
    return StripeError(429, message, code="lock_timeout").response
