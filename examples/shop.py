"""A made-up shop, whose days are played into the fakes of Amplitude and Stripe."""

import random

from integration_tests.fakes.amplitude import FakeAmplitude
from integration_tests.fakes.stripe import FakeStripe

STEPS = ("Product Viewed", "Cart Updated", "Order Paid")
_PLANS = (("usd", "1900", "month"), ("usd", "49000", "year"), ("jpy", "2500", "month"))


class Shop:
    def __init__(self, amplitude: FakeAmplitude, stripe: FakeStripe) -> None:
        self._amplitude, self._stripe, self._chance = amplitude, stripe, random.Random(1)
        self._customers: list[tuple[str, str]] = []  # each one's id in Stripe, and currency

    def live_a_day(self) -> None:
        self._sign_up()
        for number, (customer, currency) in enumerate(self._customers):
            steps = self._chance.choices(range(len(STEPS) + 1), weights=(10, 5, 2, 2))[0]
            for step in STEPS[:steps]:
                self._amplitude.upload(
                    user_id=f"user-{number}",
                    amplitude_id=number + 1,
                    event_type=step,
                    event_time=self._stripe.clock.now,
                )
            if steps == len(STEPS):
                self._stripe.pay(customer, self._chance.choice((900, 1900, 4900)), currency)
        self._stripe.clock.advance(days=1)

    def refund_an_old_order(self) -> None:
        self._stripe.refund(min(self._stripe.all("charge"), key=lambda charge: charge["created"])["id"])

    def _sign_up(self) -> None:
        stripe, number = self._stripe, len(self._customers)
        currency, amount, interval = _PLANS[number % len(_PLANS)]
        customer = stripe.create("customer", name=f"Customer {number}", metadata={"user_id": f"user-{number}"})["id"]
        self._customers.append((customer, currency))
        if number % 8 == 0:
            recurring = {"interval": interval, "interval_count": 1, "usage_type": "licensed"}
            price = stripe.create(
                "price", currency=currency, billing_scheme="per_unit", unit_amount_decimal=amount, recurring=recurring
            )
            sold = stripe.create("subscription", customer=customer, status="active", currency=currency)
            stripe.create("subscription_item", parent=sold["id"], price=price["id"], quantity=number // 16 + 1)
