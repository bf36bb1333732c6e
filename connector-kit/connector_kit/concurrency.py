"""Work on other threads. Those that wait on the outside are daemons, so they never keep a failed connector alive."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def _settle(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def background(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
    future: Future[T] = Future()
    threading.Thread(target=_settle, args=(future, partial(work, *args, **kwargs)), daemon=True).start()
    return future


class Pool:
    """Runs work in the order given, on a fixed number of threads."""

    def __init__(self, workers: int) -> None:
        self._waiting: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        for _ in range(workers):
            background(self._serve)

    def _serve(self) -> None:
        while True:
            _settle(*self._waiting.get())

    def submit(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        self._waiting.put((future, partial(work, *args, **kwargs)))
        return future

    def map(self, work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        return [future.result() for future in [self.submit(work, item) for item in items]]


def one_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """The same items, none of them None, each made on another thread while the one before is used.

    Once this is closed, `items` is no longer being advanced.
    """
    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = helper.submit(next, items, None)
            yield item


def merged(sources: Sequence[Iterable[T]], at_once: int) -> Iterator[T]:
    """The items of several iterables, each in its own order. The first exception ends it."""
    ready: queue.Queue[tuple[T] | Future[None]] = queue.Queue(maxsize=at_once)

    def drain(source: Iterable[T]) -> None:
        for item in source:
            ready.put((item,))

    def run(source: Iterable[T]) -> None:
        outcome: Future[None] = Future()
        _settle(outcome, partial(drain, source))
        ready.put(outcome)

    pool = Pool(min(at_once, len(sources)))
    for source in sources:
        pool.submit(run, source)
    for _ in sources:
        while isinstance(taken := ready.get(), tuple):
            yield taken[0]
        taken.result()
