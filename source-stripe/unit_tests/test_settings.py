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


@pytest.mark.parametrize(
    ("text", "end"), [("1970-01-02", 86_400), ("1970-01-02T01:00:00+01:00", 86_400), ("1970-01-01T00:00:10.5Z", 11)]
)
def test_the_end_is_the_first_second_that_is_left_out(text, end):
    assert read_settings(DEFAULTS | {"client_secret": "sk_live_x", "end_date": text}).end == end


@pytest.mark.parametrize("text", ["2024-03-01", "2024-02-01", "April"])
def test_an_end_that_leaves_nothing_or_is_no_date_is_refused(text):
    with pytest.raises(ConfigError, match="`end_date`"):
        read_settings(DEFAULTS | {"client_secret": "sk_live_x", "start_date": "2024-03-01", "end_date": text})
