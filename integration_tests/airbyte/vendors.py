"""Each vendor's fake behind one face: data that can be changed, and what its tables should then hold."""

from datetime import timedelta

from integration_tests.fakes.platform import installed
from integration_tests.fakes.server import Response
from integration_tests.stripe.truth import truth


class Stripe:
    program = "source-stripe"
    incremental = ("customers", "charges", "balance_transactions")
    whole = ("products", "coupons")

    def __init__(self, fake):
        self._fake = fake
        self.config = fake.config() | {"call_rate_limit": 10_000}
        self.source = installed(self.program, self.config)

    def grow(self):
        """New rows in every stream, and changes to old ones."""
        fake = self._fake
        for charge in fake.all("charge")[:1]:
            fake.refund(charge["id"], 100)
            fake.update(charge["customer"], name=f"renamed at {fake.clock.timestamp}")
        for number in range(4):
            fake.pay(fake.create("customer", name=f"customer-{number}")["id"], 1000 + number)
            fake.create("product", name=f"product-{number}")
            fake.create("coupon", name=f"coupon-{number}")
        fake.clock.advance(hours=6)

    def shrink(self):
        """Objects vanish from the streams that are read whole."""
        for kind in ("product", "coupon"):
            self._fake.delete(self._fake.all(kind)[-1]["id"])

    def forget(self):
        """Some rows of the first incremental stream vanish without a trace."""
        self._fake.delete(self._fake.all("customer")[-1]["id"], event=None)

    def break_last_whole_stream(self):
        refusal = Response.json(400, {"error": {"type": "invalid_request_error", "message": "Not now."}})
        self._fake.intercept = lambda request, handle: refusal if request.path == "/v1/coupons" else handle(request)

    def mend(self):
        self._fake.intercept = lambda request, handle: handle(request)

    def expected(self, stream):
        columns = {
            "charges": ("id", "customer", "amount", "amount_refunded"),
            "balance_transactions": ("id", "net", "status"),
        }.get(stream, ("id", "name"))
        return columns, truth(self._fake, stream).values()


class Amplitude:
    program = "source-amplitude"
    incremental = ("events", "average_session_length")
    whole = ("annotations", "cohorts")

    def __init__(self, fake):
        self._fake, self._length = fake, 0
        self._start = fake.clock.now = fake.clock.now.replace(hour=6)  # so that a test ends on the day it began
        self._days = [self._start.date() - timedelta(days=1), self._start.date()]
        self.config = fake.config() | {"start_date": str(self._days[0]), "end_date": f"{self._days[1]}T23:59:59Z"}
        self.source = installed(self.program, self.config)

    def grow(self):
        fake = self._fake
        for _ in range(2):
            fake.upload(4)
            fake.clock.advance(hours=1)
        for _ in range(4):
            fake.annotations.add()
            fake.cohorts.add()
        self._length += 60
        for day in self._days:
            fake.dashboard.set_session_length(day, self._length)
        fake.clock.advance(hours=2)

    def shrink(self):
        del self._fake.annotations[0], self._fake.cohorts[0]

    def forget(self):
        """The oldest hour never loads again."""
        self._fake.delay_hour(self._start, until=self._start + timedelta(days=999))

    def break_last_whole_stream(self):
        self._fake.project.has_cohorts = False

    def mend(self):
        self._fake.project.has_cohorts = True

    def expected(self, stream):
        fake = self._fake
        return {
            "events": (("uuid", "event_type", "amplitude_id"), fake.exportable_events()),
            "average_session_length": (("length",), [{"length": self._length}] * len(self._days)),
            "annotations": (("id", "label"), fake.annotations),
            "cohorts": (("id", "name", "size"), fake.cohorts),
        }[stream]
