"""Turns streams of batches into a source. One stream's failure leaves the others to finish."""

import json
import logging
import math
import time
from abc import abstractmethod
from argparse import Namespace
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import msgspec
from airbyte_cdk.entrypoint import AirbyteEntrypoint
from airbyte_cdk.models import (
    AirbyteCatalog,
    AirbyteMessage,
    AirbyteMessageSerializer,
    AirbyteStateMessage,
    ConfiguredAirbyteCatalog,
    ConfiguredAirbyteCatalogSerializer,
    FailureType,
)
from airbyte_cdk.sources import Source
from airbyte_cdk.utils import AirbyteTracedException

from connector_kit import files, protocol
from connector_kit.connector import KitConnector
from connector_kit.errors import ConfigError
from connector_kit.files import ConfiguredStream, State, StreamId
from connector_kit.lines import widen_pipe
from connector_kit.streams import Batch, Reading, Stream, describe

S = TypeVar("S", bound=Stream)
S_contra = TypeVar("S_contra", bound=Stream, contravariant=True)


class Reader(Protocol[S_contra]):
    """One sync's connection to a vendor."""

    def check(self) -> None: ...

    def read(self, stream: S_contra, state: State) -> Reading:
        """An incremental read ends with a checkpoint. An empty state means from the beginning."""


@dataclass(frozen=True)
class _Job(Generic[S]):
    id: StreamId
    stream: S | None
    incremental: bool
    state: State


class StreamsFailed(Exception):
    """Ends a read whose failures have each been reported already."""


class _RateLimitNotice:
    """Tells the platform why the running streams are quiet. It writes at once, as their readers are blocked."""

    _EVERY_SECONDS = 10

    def __init__(self) -> None:
        self.streams: dict[StreamId, float] = {}  # and when each was last reported

    def __call__(self) -> None:
        for stream, reported in list(self.streams.items()):
            if time.monotonic() - reported > self._EVERY_SECONDS:
                self.streams[stream] = time.monotonic()
                protocol.write(protocol.status(stream, "RUNNING", rate_limited=True))


class BatchSource(KitConnector, Source, Generic[S]):
    streams: Sequence[S]

    @abstractmethod
    def connect(self, config: Mapping[str, Any], on_rate_limit: Callable[[], None]) -> Reader[S]:
        """Read the settings; make no request yet. The reader calls `on_rate_limit` before it waits for a limit."""

    def parse_args(self, args: list[str]) -> Namespace:
        return AirbyteEntrypoint.parse_args(args)

    def probe(self, config: Mapping[str, Any]) -> None:
        self.connect(config, lambda: None).check()

    def run_command(self, args: Namespace, config: Mapping[str, Any]) -> bool:
        if args.command == "discover":
            protocol.write(self._catalog())
            return True
        widen_pipe(1)
        try:
            for lines in self.read_lines(config, files.read_catalog(args.catalog), files.read_state(args.state)):
                protocol.write(lines)
        except StreamsFailed:
            return False
        return True

    def read_lines(
        self, config: Mapping[str, Any], catalog: Sequence[ConfiguredStream], states: Mapping[StreamId, State]
    ) -> Iterator[bytes]:
        jobs = [self._job(configured, states) for configured in catalog]
        for job in jobs:
            if not job.incremental:  # before anything can fail, or the failure would look like a reset
                yield protocol.state(job.id, protocol.REFRESH_BEGUN, 0)
        notice = _RateLimitNotice()
        reader = self.connect(config, notice)
        failed = stopped = False
        for job in jobs:
            yield protocol.status(job.id, "STARTED")
            complete = False
            notice.streams[job.id] = -math.inf
            try:
                complete = not stopped and (yield from self._read_stream(reader, job))
            except Exception as error:
                stopped = protocol.as_failure(error).ends_sync
                yield protocol.error(error, None if stopped else job.id)
            del notice.streams[job.id]
            yield protocol.status(job.id, "COMPLETE" if complete else "INCOMPLETE")
            failed |= not complete
        if failed:
            raise StreamsFailed

    def _job(self, configured: ConfiguredStream, states: Mapping[StreamId, State]) -> _Job[S]:
        stream_id = configured.stream.id
        stream = next((stream for stream in self.streams if stream.name == stream_id.name), None)
        incremental = bool(stream and stream.cursor) and configured.sync_mode == "incremental"
        return _Job(stream_id, stream, incremental, states.get(stream_id, {}) if incremental else {})

    def _read_stream(self, reader: Reader[S], job: _Job[S]) -> Generator[bytes, None, bool]:
        if job.stream is None:
            raise ConfigError(f"This source has no stream `{job.id}`. Refresh the schema, or deselect it.")
        count, running = 0, False
        for item in reader.read(job.stream, job.state):
            if not isinstance(item, Batch):
                if job.incremental:
                    yield protocol.state(job.id, item.state, count)
                    count = 0
            elif item.records:
                if not running:
                    running = True
                    yield protocol.status(job.id, "RUNNING")
                yield protocol.records(job.id, item.records)
                count += len(item.records)
        if not job.incremental:
            yield protocol.state(job.id, protocol.REFRESH_COMPLETE, count)
        return True

    def _catalog(self) -> bytes:
        return protocol.message("CATALOG", catalog={"streams": [describe(stream) for stream in self.streams]})

    # The CDK's own entry point and test suites see only the two methods below.

    def discover(self, logger: logging.Logger, config: Mapping[str, Any]) -> AirbyteCatalog:
        return AirbyteMessageSerializer.load(json.loads(self._catalog())).catalog

    def read(
        self,
        logger: logging.Logger,
        config: Mapping[str, Any],
        catalog: ConfiguredAirbyteCatalog,
        state: list[AirbyteStateMessage] | None = None,
    ) -> Iterator[AirbyteMessage]:
        streams = msgspec.convert(ConfiguredAirbyteCatalogSerializer.dump(catalog)["streams"], list[ConfiguredStream])
        states = {
            StreamId(saved.stream_descriptor.namespace, saved.stream_descriptor.name): vars(saved.stream_state)
            for saved in (message.stream for message in state or [])
            if saved and saved.stream_state
        }
        try:
            for lines in self.read_lines(self.configure(config), streams, states):
                for line in lines.splitlines():
                    yield AirbyteMessageSerializer.load(json.loads(line))
        except StreamsFailed:
            message = "Some streams failed: see the errors above."
            raise AirbyteTracedException(message=message, failure_type=FailureType.config_error) from None
