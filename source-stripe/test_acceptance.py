"""The acceptance suite: on the fake of Stripe, and on a live account if secrets/config.json exists."""

from datetime import UTC, datetime

import pytest

from integration_tests.airbyte.acceptance import SourceSuite
from integration_tests.airbyte.accounts import add_to_stripe
from integration_tests.fakes.clock import Clock
from integration_tests.fakes.stripe import FakeStripe


class TestAcceptance(SourceSuite):
    secret = "client_secret"
    future, distant = 10_000_000_000, 9_999_000_000

    @pytest.fixture
    def stripe(self):
        with FakeStripe(Clock(datetime(2025, 3, 10, 12, 30, tzinfo=UTC))) as fake:
            add_to_stripe(fake)
            yield fake

    @pytest.fixture
    def local_config(self, stripe):
        return stripe.config() | {"call_rate_limit": 10_000}

    @pytest.fixture
    def go_on(self, stripe):
        def go_on():
            stripe.clock.advance(days=2)
            add_to_stripe(stripe)

        return go_on
