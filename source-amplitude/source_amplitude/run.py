"""The entry point of the executable."""

from connector_kit.loading import launch
from source_amplitude import CONNECTOR


def run() -> None:
    launch(CONNECTOR)
