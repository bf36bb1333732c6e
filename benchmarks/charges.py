"""A slow, rate-limited Stripe whose charges are encoded beforehand, so that the fake is not what is measured."""

import time
from bisect import bisect_left, bisect_right
from datetime import UTC, datetime
from random import Random

import msgspec

from integration_tests.fakes.clock import Clock
from integration_tests.fakes.server import Request, Response
from integration_tests.fakes.stripe import FakeStripe
from integration_tests.fakes.stripe.errors import StripeError

LATENCY = 0.3
RATE = 20
_DAY = 86_400
_DAYS = 400
_BUSY_DAYS = range(200, 260)
_PARAMETERS = {"limit", "starting_after", "created[gte]", "created[lte]", "expand[]"}


class BusyStripe(FakeStripe):
    """Its charges are bunched in time, so that equal slices of its history are very unequal work."""

    def __init__(self, charges: int) -> None:
        # The real time, since the peer reads up to the local clock's now.
        super().__init__(Clock(datetime.now(UTC).replace(microsecond=0)), livemode=True)
        self.latency, self.limits.rate = LATENCY, RATE
        self.answered: list[float] = []  # when each request that was not refused ended
        self._start, rng = self.clock.timestamp - _DAYS * _DAY, Random(0)
        self._times = sorted(self._start + rng.choice(_BUSY_DAYS) * _DAY + rng.randrange(_DAY) for _ in range(charges))
        self.ids = [self.create("charge", created=created, event=None)["id"] for created in self._times]
        self._encoded = [msgspec.json.encode(self.get(id, ["refunds"])) for id in self.ids]
        self._positions = {id: position for position, id in enumerate(self.ids)}

    def config(self) -> dict[str, str]:
        start = datetime.fromtimestamp(self._start, UTC)
        return super().config() | {"account_id": self.account_id, "start_date": f"{start:%Y-%m-%dT%H:%M:%SZ}"}

    def handle(self, request: Request) -> Response:
        response = self._list(request) if request.path == "/v1/charges" else super().handle(request)
        if response.status != 429:
            self.answered.append(time.perf_counter())
        return response

    def _list(self, request: Request) -> Response:
        try:
            if unknown := request.query.keys() - _PARAMETERS:
                raise StripeError(400, f"The prepared charges cannot be listed by {sorted(unknown)}.")
            with self.limits.admit("charges", self.quirks):
                time.sleep(self.latency)
        except StripeError as error:
            return error.response
        low = bisect_left(self._times, int(request.param("created[gte]") or 0))
        high = bisect_right(self._times, int(request.param("created[lte]") or self.clock.timestamp))
        if after := request.param("starting_after"):
            high = min(high, self._positions[after])
        first = max(low, high - int(request.param("limit") or 10))
        page = b",".join(reversed(self._encoded[first:high]))
        has_more = msgspec.json.encode(first > low)
        body = b'{"object":"list","url":"/v1/charges","has_more":%b,"data":[%b]}' % (has_more, page)
        return Response(200, body, {"Content-Type": "application/json"})
