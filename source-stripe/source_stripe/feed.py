"""One stream during one sync: turns what was read into records, and keeps its state in step. No I/O."""

import time
from collections.abc import Iterator, Mapping

from connector_kit.errors import ConfigError
from connector_kit.files import State
from connector_kit.records import encode_record
from connector_kit.streams import Checkpoint
from source_stripe import objects, state
from source_stripe.objects import Object
from source_stripe.routes import Route, Stream
from source_stripe.rows import Family
from source_stripe.settings import Settings
from source_stripe.state import Kept, RouteState

MOST_FOLLOWED = 1000
MOST_FOLLOWED_SINGLY = 25  # where each costs requests of its own
MOST_TRACKED = 10_000  # ids of rows
_LARGE_STATE_IDS = 2000
_LARGE_STATE_SECONDS = 2.0  # between checkpoints


class Feed:
    def __init__(self, stream: Stream, saved: State, settings: Settings, *, incremental: bool) -> None:
        if incremental and settings.end is not None:  # the state would move past objects that were left out
            raise ConfigError(
                f"The setting `end_date` is only for full refresh, and `{stream.name}` is synced incrementally. "
                "Remove the setting, or change the stream's sync mode."
            )
        self._end = settings.end
        self.stream, self.saved, self.incremental = stream, saved, incremental
        self.state = state.load(saved, stream.name, stream.cursor)
        if self.state.mode not in ("", settings.mode):  # to carry on would skip all of this mode's history
            raise ConfigError(
                f"The state of `{stream.name}` is from {self.state.mode} mode, and `client_secret` is a "
                f"{settings.mode} key. Refresh the stream, or go back to a {self.state.mode} key."
            )
        self.state.mode = settings.mode
        self.routes = list(stream.routes)
        self.error: Exception | None = None
        self.emitted: set[str] = set()  # only where a row could otherwise be reached twice
        self._remembers = any(route.follows_references for route in self.routes)
        self._tracked = sum(len(kept.rows) for route in self.routes for kept in self.of(route).kept.values())
        self._checkpoint_at = 0.0

    def of(self, route: Route) -> RouteState:
        return self.state.routes.setdefault(route.name, RouteState())

    @property
    def hears_events(self) -> bool:
        return self.incremental and any(route.hears for route in self.routes)

    def records(
        self,
        route: Route,
        family: Family,
        *,
        former: Mapping[str, Object] | None = None,
        created: int | None = None,
        only_if_changed: bool = False,
    ) -> list[bytes]:
        """`former`: rows that events have shown under this root, as they showed them. `created`: the root's."""
        kept = self.of(route).kept.pop(family.id, None)
        if self.incremental:
            self._keep(route, family, kept)
        if only_if_changed and kept and family.root and kept.checksum == objects.checksum(family.rows):
            return []
        rows = [row for row in family.rows if not route.steps or row.id not in self.emitted]
        if self._remembers:
            self.emitted.update(row.id for row in rows)
        root = family.root or self._stub(id=family.id, created=kept.created if kept else created)
        if self._end is not None:  # a row can be younger than its root
            rows = [row for row in rows if (row.get("created") or 0) < self._end]
        records = [self._record(row, root) for row in rows]
        if route.deletes:
            known = dict.fromkeys(kept.rows if kept else ()) | dict(former or {})
            for gone in known.keys() - {row.id for row in family.rows}:
                last_seen = known[gone] or self._stub(id=gone, object=self.stream.kind)
                records.append(self._record(last_seen, root, is_deleted=True))
        return records

    def _keep(self, route: Route, family: Family, earlier: Kept | None) -> None:
        saved, root = self.of(route), family.root
        self._tracked -= len(earlier.rows) if earlier else 0
        if root is None:
            return
        kept = Kept(route.root.created_of(root), None, [])
        if route.follows(root, family.rows):
            if len(saved.kept) < (MOST_FOLLOWED_SINGLY if route.asks_for_each_root else MOST_FOLLOWED):
                kept.checksum = objects.checksum(family.rows)
            elif route.relist_days != 1 and kept.created is not None:  # a daily listing is soon enough
                saved.unfollowed_from = min(kept.created, saved.unfollowed_from or kept.created)
        if route.track(root) and self._tracked + len(family.rows) <= MOST_TRACKED:
            kept.rows = [row.id for row in family.rows]
            self._tracked += len(kept.rows)
        if kept.checksum is not None or kept.rows:
            saved.kept[family.id] = kept

    def _stub(self, **values: object) -> Object:
        """Stands for a deleted object of which no more is known."""
        return Object({}, self.state.round_at).with_values(values)

    def _record(self, row: Object, root: Object, *, is_deleted: bool = False) -> bytes:
        stream = self.stream
        added = {column: root.get(name) for column, name in stream.from_root.items()}
        if stream.stamp:
            if stream.stamp in row.members:
                added[f"stripe_{stream.stamp}"] = row.get(stream.stamp)
            added[stream.stamp] = self._stamp(row, root)
        if stream.deletes:
            added["is_deleted"] = is_deleted
        return encode_record(row.with_values(added).members, stream.fields.keys())

    def _stamp(self, row: Object, root: Object) -> int:
        """Airbyte stamps a listed row with its own times or its parent's, which can be ahead, as on a test clock."""
        self.state.newest = max(self.state.newest, self.state.round_at, row.read_at)
        times = (self.state.newest, row.get("created"), row.get("updated"), root.get("created"))
        return max(moment for moment in times if isinstance(moment, int))

    def checkpoint(self) -> Checkpoint:
        self._checkpoint_at = time.monotonic()
        return Checkpoint(state.dump(self.state, self.stream.cursor))

    def checkpoint_if_due(self) -> Iterator[Checkpoint]:
        """One, unless the state is large and was saved a moment ago."""
        ids = self._tracked + sum(len(saved.kept) for saved in self.state.routes.values())
        if ids <= _LARGE_STATE_IDS or time.monotonic() - self._checkpoint_at > _LARGE_STATE_SECONDS:
            yield self.checkpoint()
