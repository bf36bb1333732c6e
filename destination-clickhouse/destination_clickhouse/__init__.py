"""An Airbyte destination that writes typed ClickHouse tables."""

from typing import Any


def __getattr__(name: str) -> Any:
    """The connector is loaded on demand: `headrace` uses this package's client, and the CDK takes a second to load."""
    if name != "DestinationClickhouse":
        raise AttributeError(name)
    from destination_clickhouse.destination import DestinationClickhouse

    return DestinationClickhouse
