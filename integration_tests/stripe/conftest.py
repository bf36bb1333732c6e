import pytest

from integration_tests.harness import catalog_of, run
from integration_tests.stripe.truth import Replica


@pytest.fixture
def read(stripe):
    """Read streams from the fake. `state` may be an earlier read, and other keywords are settings."""

    def read(*streams, state=None, sync_mode="incremental", **settings):
        catalog = catalog_of("source-stripe", streams, sync_mode)
        config = stripe.config() | {"call_rate_limit": 10_000} | settings
        stripe.requests.clear()
        return run("source-stripe", "read", config=config, catalog=catalog, state=getattr(state, "saved_state", state))

    return read


@pytest.fixture
def replicate(stripe, read):
    """A replica of these streams, after its first sync."""
    return lambda *streams: Replica(stripe, read, streams).sync()
