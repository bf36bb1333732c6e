"""A connection over its life: its jobs, and the states and generations that outlast them."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from integration_tests import harness
from integration_tests.fakes.platform.attempt import Attempt, Failure, encode, stream_state
from integration_tests.fakes.platform.catalog import Json, Key, Naming, Selection
from integration_tests.fakes.platform.retries import wait_before_retry
from integration_tests.harness import Output

Connector = Callable[..., Output]  # takes a command, and the keywords of `harness.run`
ResetInput = Literal["nothing", "null", "empty", "global"]


def installed(program: str, config: Json) -> Connector:
    return partial(harness.run, program, config=config)


class Refused(Exception):
    """The platform does not offer this for the destination."""


@dataclass
class Job:
    attempts: list[Attempt] = field(default_factory=list)
    waits: list[int] = field(default_factory=list)  # seconds before each retry
    failures: list[Failure] = field(default_factory=list)  # of the check, or else of the last attempt

    def succeeded(self, attempts: int = 1) -> "Job":
        """And left nothing in the last attempt that the platform would have had to overlook."""
        assert (self.failures, len(self.attempts)) == ([], attempts), [each.failures for each in self.attempts]
        assert (self.attempts[-1].warnings, self.attempts[-1].unechoed) == ([], [])
        return self


@dataclass
class Connection:
    source: Connector
    destination: Connector
    selections: Sequence[Selection]
    supports_refreshes: bool = False  # as for every custom connector
    naming: Naming = field(default_factory=Naming)
    state: dict[Key | None, Json] = field(default_factory=dict)  # None holds a GLOBAL or LEGACY one
    _generations: Counter[Key] = field(default_factory=Counter)
    _job_id: int = 0

    def sync(self, *, check: bool = False) -> Job:
        """`check`: test both connectors first. Any failure of that is final, even a passing one."""
        for origin, connector in {"source": self.source, "destination": self.destination}.items() if check else ():
            if complaint := connector("check").verdict():
                return Job(failures=[Failure(origin, "config_error", complaint)])
        return self._run(self.selections, self.source)

    def refresh(self, *names: str, keep_records: bool) -> Job:
        """A sync in which these incremental streams start over."""
        if not self.supports_refreshes:
            raise Refused("The destination does not support refreshes")
        keys = [selection.key for selection in self._named(names)]
        for key in keys:
            self.state.pop(key, None)
            self._generations[key] += 1
        return self._run(self.selections, self.source, truncated=() if keep_records else keys)

    def reset(self, *names: str, sends: ResetInput = "null") -> Job:
        """The source is not run. What takes its place sends no records, and one of several forms of state."""
        cleared = [
            replace(selection, sync_mode="full_refresh", destination_sync_mode="overwrite")
            for selection in self._named(names)
        ]
        states = [stream_state(selection.key, {} if sends == "empty" else None) for selection in cleared]
        if sends == "global":
            shared = {"shared_state": None, "stream_states": [state["stream"] for state in states]}
            states = [{"type": "GLOBAL", "global": shared}]
        lines = [encode({"type": "STATE", "state": state}) for state in states if sends != "nothing"]
        job = self._run(cleared, lambda command, **files: Output(0, b"\n".join(lines), ""), is_reset=True)
        for key in (None, *(selection.key for selection in cleared)):
            self.state.pop(key, None)
        return job

    def _named(self, names: Sequence[str]) -> list[Selection]:
        by_name = {selection.key.name: selection for selection in self.selections}
        return [by_name[name] for name in names]

    def _run(
        self,
        selections: Sequence[Selection],
        source: Connector,
        *,
        truncated: Collection[Key] = (),
        is_reset: bool = False,
    ) -> Job:
        if not self.supports_refreshes and any(each.destination_sync_mode == "overwrite_dedup" for each in selections):
            raise Refused("Overwrite + Deduped needs a destination that supports refreshes")
        self._job_id += 1
        job = Job()
        while True:
            attempt = Attempt(selections, self.naming, supports_refreshes=self.supports_refreshes, is_reset=is_reset)
            self._make(attempt, selections, source, truncated)
            job.attempts.append(attempt)
            job.failures = attempt.failures
            if (wait := wait_before_retry(job.attempts)) is None:
                return job
            job.waits.append(wait)

    def _make(
        self, attempt: Attempt, selections: Sequence[Selection], source: Connector, truncated: Collection[Key]
    ) -> None:
        for selection in selections:
            if not selection.is_incremental:  # it starts over in each attempt, and nothing marks a retry
                self.state.pop(selection.key, None)
                self._generations[selection.key] += 1
        ids = {each.key: self._ids(each.key, truncates=each.overwrites or each.key in truncated) for each in selections}

        def catalog(name: Callable[[Key], Key]) -> Json:
            return {"streams": [each.entry(name(each.key), ids[each.key]) for each in selections]}

        state = encode(list(self.state.values())) if self.state else None
        stdin = attempt.forward(source("read", catalog=catalog(lambda key: key), state=state))
        attempt.collect(self.destination("write", catalog=catalog(self.naming.apply), stdin=stdin))
        self.state |= attempt.saved

    def _ids(self, key: Key, *, truncates: bool) -> Json:
        generation = self._generations[key]
        ids = {
            "generation_id": generation,
            "minimum_generation_id": generation if truncates else 0,
            "sync_id": self._job_id,
        }
        return ids if self.supports_refreshes else {}
