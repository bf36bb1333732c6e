"""Lists a route's spans in parallel, and cuts them up where the objects prove dense."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

from connector_kit.streams import Batch, Reading
from source_stripe.api import PAGE
from source_stripe.feed import Feed
from source_stripe.objects import Object
from source_stripe.pager import Pager
from source_stripe.reader import Reader
from source_stripe.routes import Route
from source_stripe.state import Span

_PAGES_TO_A_PIECE = 8  # a piece ends in a page that is half empty, so pieces should not be short
_ROOTS_AT_ONCE = 20  # where each takes a request of its own: this much is lost to a kill
_FOUNDED = 1_293_840_000  # 2011: no range of a fixed width need begin before


def list_route(reader: Reader, feed: Feed, route: Route) -> Reading:
    saved, root = feed.of(route), route.root
    running: dict[Future[tuple[list[Object], bool]], Pager] = {}
    pagers: dict[Span, Pager] = {}
    workers = 1 if route.asks_for_each_root or not root.ranged else reader.settings.workers
    pages = 0
    while saved.listing:
        for span in _idle(saved.listing, running):
            if len(running) < workers:
                if root.ranged and not root.is_single and reader.settings.widest_range:
                    saved.listing += narrow(span, reader.settings.widest_range, feed.state.round_at)
                limit = _ROOTS_AT_ONCE if route.asks_for_each_root else PAGE
                pager = pagers.setdefault(span, Pager(reader.api, root, span, limit))
                running[reader.pool.submit(pager.fetch)] = pager
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            pager, pages = running.pop(future), pages + 1
            objects, has_more = future.result()
            families = reader.families(feed, route, pager.unread(objects))
            yield Batch([record for family in families for record in feed.records(route, family, {})])
            saved.size += len(families) if saved.listed_at == feed.state.round_at else 0
            if has_more:
                pager.advance(objects)
                page_seconds = (root.created_of(objects[0]) or 0) - (pager.span.high or 0)
                saved.listing += cut(pager.span, page_seconds, min(workers - len(saved.listing), pages))
            else:
                saved.listing.remove(pagers.pop(pager.span).span)
            yield from feed.checkpoints()


def _idle(spans: list[Span], running: dict[Future[tuple[list[Object], bool]], Pager]) -> Iterator[Span]:
    busy = {pager.span for pager in running.values()}
    return (span for span in spans if span not in busy)


def cut(span: Span, page_seconds: int, most: int) -> list[Span]:
    """Shorten `span`, and return up to `most` pieces that hold the rest of it.

    The last piece reaches all the way down. Its first page skips any emptiness, and it is cut in its turn.
    """
    if span.high is None or most < 1:
        return []
    page_seconds = max(page_seconds, 1)
    width = min(page_seconds * _PAGES_TO_A_PIECE, (span.high - span.low) // 2)
    if width < 2 * page_seconds:
        return []
    lows = range(span.high - width, span.low, -width)[:most]
    pieces = [
        Span(low, above - 1, None, span.pass_number) for above, low in zip(lows, [*lows[1:], span.low], strict=True)
    ]
    span.low = lows[0]
    return pieces


def narrow(span: Span, widest: int, now: int) -> list[Span]:
    """Shorten `span` to the width that `slice_range` allows, and return the rest of it."""
    low = min(now if span.high is None else span.high, now) - widest + 1
    if low <= max(span.low, _FOUNDED):
        return []
    rest, span.low = Span(span.low, low - 1, None, span.pass_number), low
    return [rest]
