"""The entry point of the command `destination-clickhouse`."""

from destination_clickhouse.destination import DestinationClickhouse


def run() -> None:
    DestinationClickhouse().launch()
