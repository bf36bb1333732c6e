"""Judges whether a stream arrived whole. A source that died and one that finished end their input alike."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from destination_clickhouse.catalog import Mode

# The CDK sends this key as true only after a stream's last page. Its other closing state,
# __ab_no_cursor_state_message, is also sent for a stream that failed. The empty state that the platform
# adds for a source that exited 0 cannot be told from an empty checkpoint. So neither of those counts.
_COMPLETE = "__ab_full_refresh_sync_complete"


class Outcome(Enum):
    WHOLE = auto()
    BROKEN = auto()  # the source said that it had not finished
    UNKNOWN = auto()


@dataclass
class Evidence:
    """All that has been heard of one stream."""

    records: int = 0
    status: str | None = None
    state: dict[str, Any] | None = None  # the last one; empty if it was null
    records_at_state: int = 0

    @property
    def shows_life(self) -> bool:
        """A reset has no records, no status and nothing in its states."""
        return bool(self.records or self.status or self.state)

    def outcome(self, mode: Mode, *, source_ran: bool, source_failed: bool) -> Outcome:
        """`source_ran`: some stream of this sync shows life."""
        marker = (self.state or {}).get(_COMPLETE)
        if self.status == "INCOMPLETE":
            return Outcome.BROKEN
        if self.status == "COMPLETE" or (marker is True and self.records == self.records_at_state):
            return Outcome.WHOLE
        if source_failed or self.status or marker is False or mode is Mode.REFRESH:  # a refresh is sent COMPLETE
            return Outcome.BROKEN
        if not self.shows_life and (self.state is not None or not source_ran):
            return Outcome.WHOLE
        return Outcome.UNKNOWN
