"""A real ClickHouse in a folder, from the chdb-core wheel. It listens on loopback only.

The folder holds `data/`, the `password` of the user `headrace`, and files that are written anew at each start.
"""

import contextlib
import fcntl
import hashlib
import importlib.util
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Self

import clickhouse_driver

from connector_kit.errors import ConfigError, Failure
from headrace.embedded_server import KEEP_ALIVE

HOST = "127.0.0.1"
USER = "headrace"
_START_SECONDS = 300  # a large folder takes a while to load
_STOP_SECONDS = 30

# `default` must exist without a password. It can start the listeners, and read no table and no file.
_USERS = """<clickhouse>
  <profiles><default/></profiles>
  <quotas><default/></quotas>
  <users>
    <default>
      <password/>
      <grants><query>GRANT SYSTEM LISTEN ON *.*</query><query>GRANT SELECT ON system.numbers</query></grants>
    </default>
    <{user}><password_sha256_hex>{digest}</password_sha256_hex></{user}>
    {more}
  </users>
</clickhouse>
"""
_CONFIG = """<clickhouse>
  <listen_host>{host}</listen_host>
  <tcp_port>{port}</tcp_port>
  <http_port>{http_port}</http_port>
  <users_config>users.xml</users_config>
  {more}
</clickhouse>
"""


class EmbeddedClickHouse:
    """Runs while it is open as a context manager, and never outlives the process that opened it."""

    def __init__(self, folder: Path, *, more_config: str = "", more_users: str = "") -> None:
        self.folder = folder.absolute()
        self.port, self.http_port = free_ports(2)
        self._more_config, self._more_users = more_config, more_users

    def connection(self) -> dict[str, Any]:
        """The destination's settings for this server."""
        return {"host": HOST, "port": self.port, "username": USER, "password": self._password, "tls": False}

    def __enter__(self) -> Self:
        if importlib.util.find_spec("chdb") is None:
            raise ConfigError(
                "The embedded ClickHouse is not installed. Install Headrace with its extra, as headrace[embedded], "
                "or name a `destination` in the pipeline file."
            )
        with contextlib.ExitStack() as cleanup:
            try:
                lock = self._claim_folder(cleanup)
                self._write_files()
            except OSError as error:
                raise ConfigError(f"The folder {self.folder} cannot be used: {error.strerror}.") from None
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "headrace.embedded_server", self.folder],
                stdin=subprocess.PIPE,
                stdout=cleanup.enter_context((self.folder / "server.log").open("wb")),
                stderr=subprocess.STDOUT,
                pass_fds=[lock],  # the folder stays claimed until the server itself is gone
                start_new_session=True,  # Ctrl-C must not reach it before the last rows have
            )
            cleanup.callback(self._stop)
            self._await_start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _claim_folder(self, cleanup: contextlib.ExitStack) -> int:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = cleanup.enter_context((self.folder / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"Another headrace is using {self.folder}. Wait for it to end.") from None
        self.folder.chmod(0o700)
        return lock.fileno()

    def _write_files(self) -> None:
        path = self.folder / "password"
        path.touch(mode=0o600)
        self._password = path.read_text().strip()
        if not self._password:
            self._password = secrets.token_urlsafe(24)
            path.write_text(self._password)
        digest = hashlib.sha256(self._password.encode()).hexdigest()
        config = _CONFIG.format(host=HOST, port=self.port, http_port=self.http_port, more=self._more_config)
        (self.folder / "users.xml").write_text(_USERS.format(user=USER, digest=digest, more=self._more_users))
        (self.folder / "config.xml").write_text(config)
        (self.folder / ".gitignore").write_text("*\n")

    def _await_start(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), socket.create_connection((HOST, self.http_port), timeout=1):
                return
            time.sleep(0.02)
        raise Failure(f"The embedded ClickHouse did not start. See {self.folder / 'server.log'}.")

    def _stop(self) -> None:
        faults = (clickhouse_driver.errors.Error, OSError, EOFError, subprocess.TimeoutExpired)
        if self.process.poll() is None:
            with contextlib.suppress(*faults):
                with clickhouse_driver.Client(HOST, port=self.port, user=USER, password=self._password) as client:
                    client.execute("KILL QUERY WHERE query = %(query)s", {"query": KEEP_ALIVE})
                self.process.wait(_STOP_SECONDS)
        self.process.kill()
        self.process.communicate()


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]
