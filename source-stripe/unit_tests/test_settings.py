import pytest

from connector_kit.errors import ConfigError
from source_stripe.settings import read_settings

DEFAULTS = {"lookback_window_days": 0, "num_workers": 10}


@pytest.mark.parametrize(
    ("config", "rate"),
    [
        ({"client_secret": "sk_live_x"}, 20),
        ({"client_secret": "rk_live_x"}, 20),
        ({"client_secret": "sk_test_x"}, 10),
        ({"client_secret": "rk_test_x"}, 10),
        ({"client_secret": "sk_test_x", "call_rate_limit": 25}, 25),
    ],
)
def test_the_rate_follows_the_key_unless_it_is_set(config, rate):
    assert read_settings(DEFAULTS | config).requests_per_second == rate


def test_a_publishable_key_is_refused():
    with pytest.raises(ConfigError, match="publishable"):
        read_settings(DEFAULTS | {"client_secret": "pk_live_x"})
