"""Syncs one source into ClickHouse with PyAirbyte. Run it again in the same folder to bring only what is new.

PyAirbyte needs an environment of its own, and finds the connectors on PATH:

    make .venv/installed .venvs/pyairbyte/installed
    export PATH="$PWD/.venv/bin:$PATH" AIRBYTE_OFFLINE_MODE=1 TZ=UTC
    .venvs/pyairbyte/bin/python examples/pyairbyte_sync.py source-stripe \
        secrets/stripe.json secrets/clickhouse.json customers charges

The cache is off unless asked for, because it alters data: it drops a timestamp's offset,
and shifts `_airbyte_extracted_at` unless TZ is UTC.
"""

import argparse
import json
from pathlib import Path

import airbyte


def main() -> None:
    parser = argparse.ArgumentParser(description="Sync one source into ClickHouse with PyAirbyte.")
    parser.add_argument("source", choices=["source-amplitude", "source-stripe"])
    parser.add_argument("source_config", type=Path, help="the source's settings, as JSON")
    parser.add_argument("clickhouse_config", type=Path, help="the destination's settings, as JSON")
    parser.add_argument("streams", nargs="+")
    parser.add_argument("--cache", action="store_true", help="keep a copy in DuckDB, and load ClickHouse from that")
    args = parser.parse_args()

    # Without local_executable, PyAirbyte may install Airbyte's connectors of the same names.
    source = airbyte.get_source(
        args.source,
        local_executable=args.source,
        config=json.loads(args.source_config.read_text()),
        streams=args.streams,
    )
    destination = airbyte.get_destination(
        "destination-clickhouse",
        local_executable="destination-clickhouse",
        config=json.loads(args.clickhouse_config.read_text()),
    )
    # Either way, the state is kept in ./.cache.
    destination.write(source, cache=airbyte.get_default_cache() if args.cache else False)


if __name__ == "__main__":
    main()
