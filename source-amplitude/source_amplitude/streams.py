"""The streams, with Airbyte's names, keys and cursors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from connector_kit.files import State
from connector_kit.streams import Reading, load_fields
from source_amplitude.api import Api
from source_amplitude.events.reader import read_events
from source_amplitude.settings import Settings


@dataclass(frozen=True)
class Stream:
    name: str
    read: Callable[[Api, Settings, State], Reading]
    key: tuple[str, ...] = ("id",)
    cursor: str | None = None

    @property
    def fields(self) -> dict[str, Any]:
        return load_fields("source_amplitude", self.name)


STREAMS = (Stream("events", read_events, key=("uuid",), cursor="server_upload_time"),)
