"""Works out all that a sync will do, before any of it starts, so that a mistake in the file costs nothing."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from connector_kit import settings
from connector_kit.concurrency import background
from connector_kit.errors import ConfigError
from connector_kit.files import ConfiguredStream, StreamId
from destination_clickhouse import names
from destination_clickhouse.catalog import read_stream
from destination_clickhouse.database import side_name
from destination_clickhouse.placement import place_streams
from headrace import catalog, state
from headrace.catalog import Selected
from headrace.pipeline import Source
from headrace.program import ConnectorFailed, Program, discover, source_program
from headrace.resume import Found, resume, resume_shared
from headrace.state import SHARED, Entry, StateStore
from headrace.warehouse import Warehouse


@dataclass(frozen=True)
class Survey:
    """A source, and the streams that are wanted of it."""

    source: Source
    program: Program
    streams: Sequence[Selected]

    def label(self, stream: StreamId) -> str:
        return f"{self.source.name}.{stream}"

    def database_of(self, stream: StreamId) -> str:
        return names.clean(stream.namespace or self.source.database)


@dataclass
class Surveys:
    ready: list[Survey] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # source -> why


def survey_all(sources: Sequence[Source]) -> Surveys:
    if not sources:
        raise ConfigError("The pipeline has no `sources`. Add one; `headrace init` writes an example.")
    surveys = Surveys()
    for source, asking in [(source, background(survey, source)) for source in sources]:
        try:
            surveys.ready.append(asking.result())
        except ConnectorFailed as failure:
            surveys.failed[source.name] = str(failure)
    _refuse_shared_tables(surveys.ready)
    return surveys


def survey(source: Source) -> Survey:
    program = source_program(source)
    return Survey(source, program, catalog.select(source, discover(source, program)))


def _refuse_shared_tables(surveys: Iterable[Survey]) -> None:
    owners: dict[tuple[str, str], Source] = {}
    for each in surveys:
        for stream in each.streams:
            place = each.database_of(stream.id), names.clean(stream.id.name)
            if (owner := owners.setdefault(place, each.source)) is not each.source:
                raise each.source.connector.error(
                    f"the sources `{owner.name}` and `{each.source.name}` would both write to {'.'.join(place)}. "
                    "Give each a `database` of its own."
                )


def labels_to_refresh(surveys: Sequence[Survey], wanted: Iterable[str]) -> set[str]:
    """A stream may be named without its source, if no other source has one of that name."""
    meanings: dict[str, set[str]] = {}
    for each in surveys:
        for stream in each.streams:
            for name in (each.label(stream.id), str(stream.id)):
                meanings.setdefault(name, set()).add(each.label(stream.id))
    labels = set()
    for name in wanted:
        if name not in meanings:
            meant = settings.nearest(name, meanings)
            advice = f"Did you mean `{meant}`?" if meant else "`headrace status` lists them."
            raise ConfigError(f"--refresh: the pipeline syncs no stream `{name}`. {advice}")
        if len(meanings[name]) > 1:
            raise ConfigError(f"--refresh: say which `{name}`: {' or '.join(sorted(meanings[name]))}.")
        labels |= meanings[name]
    return labels


def begin(each: Survey, warehouse: Warehouse, refresh: Collection[str]) -> dict[StreamId, Entry]:
    """Save where each stream starts, before the destination makes a table that an old state would seem to fit."""
    store = StateStore(warehouse.client, each.source.database, each.source.name)
    found, saved = find_tables(each, warehouse), store.load()
    entries, starts_over = {}, {}
    for stream in each.streams:
        was, is_refreshed = saved.get(stream.id, Entry()), each.label(stream.id) in refresh
        entries[stream.id], is_new = resume(was, stream, found[stream.id], refresh=is_refreshed)
        if stream.is_incremental and stream.id in saved:
            starts_over[stream.id] = is_new
    if SHARED in saved:
        restarted = [stream for stream, is_new in starts_over.items() if is_new]
        entries[SHARED] = resume_shared(saved[SHARED], restarted, len(starts_over) - len(restarted))
    state.create_table(warehouse.database(each.source.database))
    store.save(entries)
    return entries


def find_tables(each: Survey, warehouse: Warehouse) -> Mapping[StreamId, Found]:
    found = {}
    for name in {each.database_of(stream.id) for stream in each.streams}:
        database = warehouse.database(name)
        entries = [stream.configured() for stream in each.streams if each.database_of(stream.id) == name]
        streams = [read_stream(entry, enable_json=False) for entry in msgspec.convert(entries, list[ConfiguredStream])]
        for stream, place in place_streams(database, streams).items():
            table, staged = database.find(place.table), database.find(side_name("load", place.table))
            found[stream] = Found(
                table=database.sql.qualified(place.table),
                view=database.sql.qualified(place.view),
                generation=table.generation if table else None,
                staged_generation=staged.generation if staged else 0,
            )
    return found
