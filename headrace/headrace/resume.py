"""Decides where each stream goes on from. A saved state is used only with the rows that it vouches for. No I/O."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from connector_kit.errors import ConfigError
from connector_kit.files import StreamId
from headrace import state
from headrace.catalog import Selected
from headrace.state import Entry


@dataclass(frozen=True)
class Found:
    """A stream's tables, as they are now."""

    table: str  # as SQL
    view: str
    generation: int | None  # None if the table is missing
    staged_generation: int  # of the table that is loaded beside it; 0 if there is none


def resume(saved: Entry, stream: Selected, found: Found, *, refresh: bool) -> tuple[Entry, bool]:
    """The stream's entry for this sync, and whether the stream starts over."""
    relation = found.view if stream.mode == "append_dedup" else found.table
    entry = replace(saved, mode=stream.mode, table=found.table, relation=relation)
    anew = replace(entry, state="", position="")
    if refresh or stream.mode == "overwrite" or (saved.mode == "overwrite" and found.generation is not None):
        latest = max(saved.generation, found.generation or 0, found.staged_generation)
        return replace(anew, generation=latest + 1, is_replacing=True), True
    if found.generation is not None and found.generation >= saved.generation:
        return replace(entry, generation=found.generation, is_replacing=False), False
    if found.generation is not None and saved.is_replacing:
        return (entry, False) if found.staged_generation == saved.generation else (anew, True)
    # The table is new, or was dropped, or an older copy was put in its place.
    return replace(anew, generation=found.generation or 0, is_replacing=False), True


def resume_shared(shared: Entry, restarted: Collection[StreamId], resumed: int) -> Entry:
    """For a source that keeps one state for all streams. `resumed`: how many of them do not start over."""
    if not shared.state or not restarted:
        return shared
    if not resumed:
        return Entry()
    if state.is_legacy(shared.state):
        raise ConfigError(
            f"`{min(map(str, restarted))}` must start over, but this source keeps one state for all its streams. "
            "Refresh them all."
        )
    return replace(shared, state=state.without_streams(shared.state, set(restarted)))
