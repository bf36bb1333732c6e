"""The connector: lists a stream once, and then reads again whatever has changed."""

import contextlib
from collections.abc import Mapping
from typing import Any

from msgspec import Raw

from connector_kit import rawjson
from connector_kit.files import State
from connector_kit.records import encode_record
from connector_kit.source import BatchSource
from connector_kit.streams import Batch, Checkpoint, Reading
from source_stripe.api import Api, Missing, Object
from source_stripe.settings import Settings, read_settings
from source_stripe.streams import STREAMS, Stream

OVERLAP = 600  # records become listable late
RETENTION = 29 * 86_400


class Account:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._api = settings, Api(settings)

    def check(self) -> None:
        self._api.get("events", {"limit": 1})

    def read(self, stream: Stream, state: State) -> Reading:
        now, since = self._api.get("events", {"limit": 1}).read_at, int(state.get(stream.cursor, 0))
        if stream.cursor == "updated" and now - since < RETENTION:
            yield from self._changes(stream, since - OVERLAP)
        else:
            start = max(self._settings.start, since - OVERLAP if stream.cursor == "created" else 0)
            params = {"created[gte]": start, "expand[]": [f"data.{field}" for field in stream.expand]}
            for page in self._api.pages(stream.name, params):
                yield Batch([_record(stream, found) for found in page])
                if stream.cursor == "created":  # a pending transaction is read again until it has settled
                    now = min([now, *(found.get("created") for found in page if found.get("status") == "pending")])
        yield Checkpoint({stream.cursor: now})

    def _changes(self, stream: Stream, since: int) -> Reading:
        done = set()
        for page in self._api.pages("events", {"created[gte]": since, "type": f"{stream.kind}.*"}):
            for event in page:
                payload = Object(rawjson.members(rawjson.members(event.members["data"])["object"]), event.read_at)
                if payload.get("object") != stream.kind:
                    continue
                if event.get("type").endswith(".deleted"):
                    yield Batch([_record(stream, payload, is_deleted=True)])
                elif payload.get("id") not in done:
                    with contextlib.suppress(Missing):
                        found = self._api.get(f"{stream.name}/{payload.get('id')}", {"expand[]": stream.expand})
                        yield Batch([] if found.get("deleted") else [_record(stream, found)])
                done.add(payload.get("id"))


def _record(stream: Stream, found: Object, *, is_deleted: bool = False) -> bytes:
    added = {"is_deleted": Raw(b"true" if is_deleted else b"false")}
    if stream.cursor == "updated":
        added["updated"] = Raw(b"%d" % found.read_at)
    return encode_record(found.members | added, stream.fields.keys())


class SourceStripe(BatchSource[Stream]):
    streams = STREAMS

    def connect(self, config: Mapping[str, Any]) -> Account:
        return Account(read_settings(config))
