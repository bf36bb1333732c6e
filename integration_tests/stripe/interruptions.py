"""Syncs that are killed after a fixed number of requests, and resumed from what they had emitted by then."""

import itertools
import os
from concurrent.futures import Future

from integration_tests import warm
from integration_tests.harness import TIMEOUT, Output, catalog_of, command_line

DAY = 86_400


def ids(objects):
    return sorted(each["id"] for each in objects)


def seed(stripe, kind, count, *, days=300, **fields):
    """Objects spread evenly over the past, with no events. Returns their ids, oldest first."""
    times = (stripe.clock.timestamp - DAY - days * DAY * (count - n) // count for n in range(count))
    return [stripe.create(kind, created=created, event=None, **fields)["id"] for created in times]


def killed_read(stripe, streams, state, *, after, **settings):
    """The process gets SIGKILL when it sends one request more than `after`."""
    process, numbers = Future(), itertools.count(1)

    def kill(request, handle):
        if next(numbers) > after:
            process.result().kill()
        return handle(request)

    stripe.intercept = kill
    config = stripe.config() | {"call_rate_limit": 10_000} | settings
    catalog = catalog_of("source-stripe", streams)
    with command_line("source-stripe", "read", config=config, catalog=catalog, state=state) as words:
        done = warm.run(words, input=b"", timeout=TIMEOUT, env=os.environ, on_start=process.set_result)
    stripe.intercept = lambda request, handle: handle(request)
    return Output(done.returncode, done.stdout[: done.stdout.rfind(b"\n") + 1], done.stderr.decode())


def read_despite_kills(stripe, *streams, state=(), after=40, most_runs, between=lambda: None, **settings):
    """The last row of each id. Like a destination, it keeps only the rows that a state has vouched for."""
    states, rows = {saved["stream"]["stream_descriptor"]["name"]: saved for saved in state}, {}
    for number in range(most_runs):
        output = killed_read(stripe, streams, list(states.values()) or None, after=after, **settings)
        pending = {stream: {} for stream in streams}
        for message in output.messages:
            if record := message.get("record"):
                pending[record["stream"]][record["data"]["id"]] = record["data"]
            elif saved := message.get("state"):
                name = saved["stream"]["stream_descriptor"]["name"]
                states[name] = saved
                rows |= pending[name]
                pending[name] = {}
        assert output.errors == []
        if output.code == 0:
            assert number > 0, "no run was killed"
            return rows
        between()
    raise AssertionError(f"{most_runs} runs did not finish")
