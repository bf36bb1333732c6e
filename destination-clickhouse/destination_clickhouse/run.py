from destination_clickhouse.destination import DestinationClickhouse


def run() -> None:
    DestinationClickhouse().launch()
