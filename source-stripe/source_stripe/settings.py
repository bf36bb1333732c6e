"""The source's settings, checked at the door."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from connector_kit import settings
from connector_kit.errors import ConfigError

DAY = 86_400


@dataclass(frozen=True)
class Settings:
    key: str = field(repr=False)
    account_id: str | None
    url: str
    start: int
    lookback: int
    widest_range: int | None
    workers: int
    requests_per_second: int

    @property
    def is_restricted(self) -> bool:
        return self.key.startswith("rk_")


def read_settings(config: Mapping[str, Any]) -> Settings:
    """`config` has been tidied and validated against the spec."""
    key, start = settings.credential(config, "client_secret"), settings.moment(config, "start_date")
    if key.startswith("pk_"):
        raise ConfigError("The setting `client_secret` is a publishable key. Use a restricted or a secret key.")
    return Settings(
        key=key,
        account_id=config.get("account_id"),
        url=settings.api_url(config, "https://api.stripe.com"),
        start=max(0, int(start.timestamp())) if start else 0,
        lookback=int(config["lookback_window_days"]) * DAY,
        widest_range=int(config["slice_range"]) * DAY if "slice_range" in config else None,
        workers=int(config["num_workers"]),
        requests_per_second=config.get("call_rate_limit", 10 if "_test_" in key else 20),
    )
