"""Starts airbyte-source-amplitude against a fake: `airbyte_amplitude.py URL NOW read ...`."""

import sys

import pendulum

from source_amplitude.run import run
from source_amplitude.streams import Events

if __name__ == "__main__":
    Events.url_base = f"{sys.argv.pop(1)}/api/"
    # It reads up to the local clock's now, and would be charged for asking after years of empty days.
    pendulum.set_test_now(pendulum.parse(sys.argv.pop(1)))
    run()
