import pytest

from integration_tests.harness import catalog_of, run


@pytest.fixture
def read(amplitude):
    """Read streams from the fake. `state` may be an earlier read, and other keywords are settings."""

    def read(*streams, state=None, env=None, **settings):
        catalog = catalog_of("source-amplitude", streams or ["events"])
        config = amplitude.config() | {"start_date": "2025-03-01"} | settings
        saved = getattr(state, "saved_state", state)
        amplitude.requests.clear()
        return run("source-amplitude", "read", config=config, catalog=catalog, state=saved, env=env)

    return read
