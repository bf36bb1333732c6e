"""Runs a connector as a process, and hears what it has to say."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

from connector_kit.concurrency import background
from connector_kit.errors import Failure

Message = dict[str, Any]
_STOP_SECONDS = 5


class Connector:
    """One run of one command. It is stopped when the `with` block ends, if it is still running."""

    def __init__(
        self, label: str, command: Sequence[str], files: Mapping[str, object], log: Callable[[str, str], None]
    ) -> None:
        """`files` become the options of their names: JSON files that leave nothing on disk."""
        self.label, self._command, self._files, self._log = label, command, files, log
        self.errors: list[str] = []
        self._last_words = ""
        self._was_stopped = False

    def __enter__(self) -> "Connector":
        with ExitStack() as cleanup:
            options = [
                word
                for name, value in self._files.items()
                for word in (f"--{name}", cleanup.enter_context(_file(value)))
            ]
            pipe = subprocess.PIPE
            try:
                # In its own session, so that Ctrl-C reaches only us and we stop things in order.
                self._process = subprocess.Popen(
                    [*self._command, *options], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
                )
            except OSError as error:
                raise Failure(f"{self.label} cannot be started: {error.strerror}. Check its `connector`.") from None
            assert self._process.stdin and self._process.stdout and self._process.stderr
            self.stdin: IO[bytes] = self._process.stdin
            self.stdout: IO[bytes] = self._process.stdout
            self._stderr = background(self._hear_all, self._process.stderr)
            cleanup.callback(self.stop)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def messages(self) -> Iterator[Message]:
        return filter(None, map(self.hear, self.stdout))

    def hear(self, line: bytes) -> Message | None:
        """Note a line's errors and logs, and return it as a message if it is one."""
        try:
            message: Message = json.loads(line)
            if message["type"] == "LOG":
                self._log(message["log"]["level"], message["log"]["message"])
            elif message["type"] == "TRACE" and message["trace"]["type"] == "ERROR":
                self.errors.append(message["trace"]["error"]["message"])
        except (ValueError, KeyError, TypeError, RecursionError):
            return None
        return message

    def _hear_all(self, stream: IO[bytes]) -> None:
        with stream:
            for line in stream:
                self._last_words = line.decode(errors="replace").strip()[:300] or self._last_words

    def wait(self) -> bool:
        """Whether it succeeded. If not, `errors` says why."""
        code = self._process.wait()
        self._stderr.result()
        if code and not self.errors and not self._was_stopped:
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            self.errors.append(f"{self.label} {ending}. {self._last_words}".strip())
        return code == 0

    def stop(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self._process.poll() is None:
                self._was_stopped = True
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(self._process.pid, number)
                    self._process.wait(_STOP_SECONDS)


@contextmanager
def _file(value: object) -> Iterator[str]:
    """On Linux the file has no name, so not even a kill -9 leaves secrets behind."""
    with (tempfile.TemporaryFile if sys.platform == "linux" else tempfile.NamedTemporaryFile)() as file:
        file.write(value if isinstance(value, bytes) else json.dumps(value).encode())
        file.flush()
        yield f"/proc/{os.getpid()}/fd/{file.fileno()}" if sys.platform == "linux" else file.name
