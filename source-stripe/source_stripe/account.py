"""One sync of one account: scan events for all streams, then list and follow for each."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence

from connector_kit.concurrency import merged
from connector_kit.errors import ConfigError, Failure
from connector_kit.streams import Batch, Checkpoint, Finished, Reading, Request, Started, Update
from source_stripe import resources, rounds
from source_stripe.api import Api
from source_stripe.faults import caught
from source_stripe.feed import Feed
from source_stripe.listing import list_route
from source_stripe.reader import Reader
from source_stripe.refusals import Denied, NotEnabled
from source_stripe.resources import Resource
from source_stripe.routes import Route, Stream
from source_stripe.scan import Scan
from source_stripe.settings import DAY, Settings
from source_stripe.streams import STREAMS

log = logging.getLogger("airbyte")

_FAR_AHEAD = 30 * DAY  # more than a wrong clock explains
_RETRIES_OF_A_KEY = 2  # streams a sync
_FOLLOWED_AT_ONCE = 20


class Account:
    def __init__(self, settings: Settings, on_rate_limit: Callable[[], None]) -> None:
        self._settings, self._api = settings, Api(settings, on_rate_limit)
        self._reader = Reader(self._api, settings)
        self._key = hashlib.sha256(settings.key.encode()).hexdigest()[:8]

    def check(self) -> None:
        """No endpoint is open to every restricted key, so any one will do."""
        roots = (resources.EVENT, *(route.root for stream in STREAMS for route in stream.routes if route.listed))
        for root in {root.path: root for root in roots}.values():
            try:
                return self._try(root)
            except (Denied, NotEnabled):
                continue
        raise ConfigError("This key can read none of the streams. Give it read access to Events and what you sync.")

    def _try(self, root: Resource) -> None:
        self._api.get(root.path, {} if root.is_single else {"limit": 1})

    def read(self, requests: Sequence[Request[Stream]]) -> Iterator[Update]:
        feeds = []
        for request in requests:
            yield request.stream.name, Started()
            try:
                feeds.append(Feed(request.stream, request.state, incremental=request.incremental))
            except Failure as failure:
                yield request.stream.name, Finished(failure)
        newest_event = self._open(feeds)
        now, current = self._api.now, []
        for feed in feeds:
            if feed.state.newest > now + _FAR_AHEAD:
                log.warning("The state of `%s` is in the future, so nothing is read. Refresh it.", feed.stream.name)
                yield feed.stream.name, Checkpoint(feed.saved)
                yield feed.stream.name, Finished(None)
            else:
                current.append(feed)
        self._try_key(current, now)
        # Interrupted work comes first, or runs that are each cut short might never get to it.
        unfinished = [feed for feed in current if feed.state.is_open and not rounds.has_gap(feed, now)]
        yield from self._round(unfinished, is_last=False)
        for feed in current:
            rounds.begin_round(feed, self._settings, now, after_resuming=bool(unfinished))
            if feed.state.events and newest_event < feed.state.events.low:
                feed.state.events = None
        yield from self._round(current, is_last=True)

    def _open(self, feeds: list[Feed]) -> int:
        """The first request sets our clock, and tells the time of the newest event."""
        try:
            return max((event.get("created") for event in self._api.page("events", {}, limit=1).objects), default=0)
        except Denied as denial:
            for feed in feeds:
                feed.error = denial.of(feed.stream.name) if feed.hears_events else None
            return 0

    def _try_key(self, feeds: list[Feed], now: int) -> None:
        """Events may be hidden from a key that cannot read their objects, and a stream would then only seem quiet."""

        def try_roots(feed: Feed) -> None:
            for route in feed.routes:
                if route.listed and not route.optional and (feed.state.next_from or feed.state.key):
                    with caught(feed, route):
                        self._try(route.root)
            feed.state.key, feed.state.key_tried_at = self._key, now

        heard = sorted(
            (feed for feed in feeds if feed.hears_events and not feed.error), key=lambda f: f.state.key_tried_at
        )
        stale = [feed for feed in heard if now - feed.state.key_tried_at > DAY and self._settings.key.startswith("rk_")]
        self._reader.pool.map(
            try_roots, [f for f in heard if f.state.key != self._key or f in stale[:_RETRIES_OF_A_KEY]]
        )

    def _round(self, feeds: list[Feed], *, is_last: bool) -> Iterator[Update]:
        try:
            yield from Scan(self._reader, feeds).run()
        except (Failure, Denied) as error:  # of the list of events itself
            for feed in feeds:
                if feed.state.events:
                    with caught(feed):
                        raise error
        yield from merged([self._finish(feed, is_last=is_last) for feed in feeds], self._settings.workers)

    def _finish(self, feed: Feed, *, is_last: bool) -> Iterator[Update]:
        name = feed.stream.name
        for route in feed.routes:
            for work in (list_route, _read_due):
                if feed.error is None:
                    with caught(feed, route):
                        yield from ((name, item) for item in work(self._reader, feed, route))
        if feed.error is None:
            feed.state.is_open = not is_last
            yield from ((name, checkpoint) for checkpoint in feed.checkpoints(is_last=True))
        if is_last:
            yield name, Finished(feed.error)


def _read_due(reader: Reader, feed: Feed, route: Route) -> Reading:
    """Read the kept roots that neither an event nor the listing has brought up. Only a change is emitted."""
    due = {identifier: kept.created for identifier, kept in feed.of(route).kept.items() if kept.is_due}
    listed, ids = reader.find_in_list(route.root, due, at_least=2), list(due)
    for start in range(0, len(ids), _FOLLOWED_AT_ONCE):
        some = ids[start : start + _FOLLOWED_AT_ONCE]
        roots = reader.retrieve(route.root, [identifier for identifier in some if identifier not in listed])
        roots |= {identifier: listed[identifier] for identifier in some if identifier in listed}
        families = reader.families_of(feed, route, roots)
        yield Batch([record for each in families for record in feed.records(route, each, {}, only_if_changed=True)])
        yield from feed.checkpoints()
