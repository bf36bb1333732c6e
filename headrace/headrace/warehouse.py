"""Opens the pipeline's ClickHouse: the one that it names, or the embedded one."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from connector_kit import settings as kit_settings
from destination_clickhouse.client import Client
from destination_clickhouse.database import Database
from destination_clickhouse.settings import Settings, read_settings
from headrace.embedded import EmbeddedClickHouse

DATA_FOLDER = Path("headrace-data")


@dataclass(frozen=True)
class Warehouse:
    config: Mapping[str, Any] = field(repr=False)  # the destination's
    settings: Settings
    client: Client

    def database(self, name: str) -> Database:
        return Database.open(self.client, self.settings, name)


@contextmanager
def open_warehouse(destination: Mapping[str, Any] | None) -> Iterator[Warehouse]:
    with ExitStack() as cleanup:
        if destination is None:
            destination = cleanup.enter_context(EmbeddedClickHouse(DATA_FOLDER)).connection()
        spec = yaml.safe_load((resources.files("destination_clickhouse") / "spec.yaml").read_bytes())
        config = kit_settings.tidy(destination, spec["connectionSpecification"])
        kit_settings.validate(config, spec["connectionSpecification"])
        settings = read_settings(config)
        yield Warehouse(config, settings, cleanup.enter_context(closing(Client(settings))))
