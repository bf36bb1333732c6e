"""The embedded ClickHouse's process. It serves the folder that it is given until its standard input closes."""

import importlib
import os
import sys
import threading

# clickhouse-local lives as long as its last statement runs.
KEEP_ALIVE = "SELECT count() FROM system.numbers WHERE sleepEachRow(1) SETTINGS max_block_size = 1, max_threads = 1"


def _exit_with_parent() -> None:
    """The parent stops us in good order. If it was killed instead, go at once: stored rows survive that."""
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    os.chdir("/")  # the import would read a config.xml in the working directory
    engine = importlib.import_module("chdb")._chdb

    os.chdir(sys.argv[1])
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # The format becomes the default of the HTTP port, where clients expect this one.
    engine.query(f"SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; {KEEP_ALIVE}", "TabSeparated", path="data")


if __name__ == "__main__":
    main()
