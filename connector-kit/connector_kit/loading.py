"""Loads a connector's class only when it is wanted, since it brings the CDK, which takes a second to import.

The rest of a connector's package is thus cheap to import, as `headrace` does for the streams and the ClickHouse client.
"""

import gc
import pkgutil
import sys
from collections.abc import Callable
from typing import Any


def on_demand(connector: str) -> Callable[[str], Any]:
    """A package's `__getattr__`, through which it offers the class `module:name`."""

    def find(name: str) -> Any:
        if not connector.endswith(f":{name}"):
            raise AttributeError(name)
        return pkgutil.resolve_name(connector)

    return find


def launch(connector: str) -> None:
    """Run the class `module:name` as this process."""
    try:
        gc.disable()  # the import makes many objects and no garbage: collections would walk them in vain
        found = pkgutil.resolve_name(connector)
        gc.freeze()
        gc.enable()
        found().launch()
    except KeyboardInterrupt:
        sys.exit(130)
