"""Amplitude's export into ClickHouse with dlt, merged on `uuid`: `dlt_pipeline.py SETTINGS tuned|untuned`.

It is written as dlt's users write a large load: pages in place of single rows, dlt's own fast JSON, and nested objects
kept as JSON in place of child tables. Tuned, it also has uncompressed files that rotate, so that every core normalises.
"""

import gzip
import io
import os
import sys
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import dlt
from dlt.common import json
from dlt.sources.helpers import requests

TUNING = {
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
    "EXTRACT__DATA_WRITER__FILE_MAX_ITEMS": "10000",
    "NORMALIZE__WORKERS": str(len(os.sched_getaffinity(0))),
}


@dlt.resource(primary_key="uuid", write_disposition="merge", max_table_nesting=0)
def events(amplitude: dict[str, str]) -> Iterator[list[dict[str, Any]]]:
    day, end = datetime.fromisoformat(amplitude["start_date"]), datetime.fromisoformat(amplitude["end_date"])
    while day < end:
        response = requests.get(
            f"{amplitude['api_url']}/api/2/export",
            params={"start": f"{day:%Y%m%d}T00", "end": f"{day:%Y%m%d}T23"},
            auth=(amplitude["api_key"], amplitude["secret_key"]),
        )
        with zipfile.ZipFile(io.BytesIO(response.content)) as archive:
            for name in archive.namelist():
                yield [json.loadb(line) for line in gzip.decompress(archive.read(name)).splitlines()]
        day += timedelta(days=1)


if __name__ == "__main__":
    os.environ["RUNTIME__LOG_LEVEL"] = "ERROR"  # it warns of each column that is always null
    os.environ.update(TUNING if sys.argv[2] == "tuned" else {})
    settings = json.loadb(Path(sys.argv[1]).read_bytes())
    server = {key: value for key, value in settings["clickhouse"].items() if key != "tls"}
    destination = dlt.destinations.clickhouse(credentials=server | {"secure": 0})
    dlt.pipeline("amplitude", destination=destination, dataset_name="dlt").run(events(settings["amplitude"]))
