"""A real ClickHouse in a folder, from the chdb-core wheel. It listens on loopback only.

Commands share it: the first to open the folder starts it, and the last to leave stops it. Three file locks
arrange that, and the system releases them whatever kills their holder:
- the folder itself is held while a command finds or starts the server;
- `lock` is held by the server;
- `clients` is shared by the commands, and whoever gets it alone knows that they have all left.

The folder also holds `data/`, the `password` of the user `headrace`, and files that are written anew at each start.
"""

import contextlib
import fcntl
import hashlib
import importlib.util
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import clickhouse_driver

from connector_kit.errors import ConfigError, Failure
from headrace.embedded_server import CLIENTS, KEEP_ALIVE

HOST = "127.0.0.1"
USER = "headrace"
_START_SECONDS = 300  # a large folder takes a while to load
_STOP_SECONDS = 30
_POLL_SECONDS = 0.02
_ALONE = fcntl.LOCK_EX | fcntl.LOCK_NB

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
# It is seldom up for the eight minutes after which a dropped table would by default leave the disk.
_CONFIG = """<clickhouse>
  <listen_host>{host}</listen_host>
  <tcp_port>{port}</tcp_port>
  <http_port>{http_port}</http_port>
  <database_atomic_delay_before_drop_table_sec>0</database_atomic_delay_before_drop_table_sec>
  <users_config>users.xml</users_config>
  {more}
</clickhouse>
"""


class EmbeddedClickHouse:
    """The server is up while this is open as a context manager."""

    def __init__(
        self, folder: Path, *, port: int = 0, http_port: int = 0, more_config: str = "", more_users: str = ""
    ) -> None:
        """The ports are wishes: one that is taken is replaced, and a server that is up already keeps its own."""
        self.folder = folder.absolute()
        self.port, self.http_port = port, http_port
        self.process: subprocess.Popen[bytes] | None = None  # if it was started from here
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
        self.process = None
        with contextlib.ExitStack() as cleanup:
            try:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.folder.chmod(0o700)
                with _locked(self.folder, fcntl.LOCK_EX):
                    clients = cleanup.enter_context(_locked(self.folder / CLIENTS, fcntl.LOCK_SH))
                    self._password = self._read_password()
                    cleanup.callback(self._leave, clients)
                    self._find_or_start()
            except OSError as error:
                raise ConfigError(f"The folder {self.folder} cannot be used: {error.strerror}.") from None
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _find_or_start(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while time.monotonic() < deadline and not (self.process and self.process.poll() is not None):
            with contextlib.suppress(BlockingIOError), _locked(self.folder / "lock", _ALONE) as lock:
                self._start(lock)
            self.port, self.http_port = map(int, (self.folder / "ports").read_text().split())
            with contextlib.suppress(OSError), socket.create_connection((HOST, self.http_port), timeout=1):
                return
            time.sleep(_POLL_SECONDS)
        raise Failure(f"The embedded ClickHouse did not start. See {self.folder / 'server.log'}.")

    def _start(self, lock: int) -> None:
        self.port, self.http_port = free_ports(self.port, self.http_port)
        self._write_files()
        with (self.folder / "server.log").open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "headrace.embedded_server", self.folder],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                start_new_session=True,  # Ctrl-C must not reach it before the last rows have
            )

    def _read_password(self) -> str:
        path = self.folder / "password"
        path.touch(mode=0o600)
        if not path.read_text().strip():
            path.write_text(secrets.token_urlsafe(24))
        return path.read_text().strip()

    def _write_files(self) -> None:
        digest = hashlib.sha256(self._password.encode()).hexdigest()
        config = _CONFIG.format(host=HOST, port=self.port, http_port=self.http_port, more=self._more_config)
        (self.folder / "users.xml").write_text(_USERS.format(user=USER, digest=digest, more=self._more_users))
        (self.folder / "config.xml").write_text(config)
        (self.folder / ".gitignore").write_text("*\n")
        (self.folder / "ports").write_text(f"{self.port} {self.http_port}\n")

    def _leave(self, clients: int) -> None:
        try:
            fcntl.flock(clients, _ALONE)
        except BlockingIOError:
            return
        deadline, is_told = time.monotonic() + _STOP_SECONDS, False
        while self.is_running() and time.monotonic() < deadline:
            is_told = is_told or self._tell_to_stop()
            time.sleep(_POLL_SECONDS)
        if self.process:
            self.process.kill()
            self.process.wait()

    def _tell_to_stop(self) -> bool:
        """False if it has only just started, and the statement that keeps it up has not."""
        try:
            with clickhouse_driver.Client(HOST, port=self.port, user=USER, password=self._password) as client:
                return bool(client.execute("KILL QUERY WHERE query = %(query)s", {"query": KEEP_ALIVE}))
        except (clickhouse_driver.errors.Error, OSError, EOFError):
            return False

    def is_running(self) -> bool:
        with contextlib.suppress(BlockingIOError), _locked(self.folder / "lock", _ALONE):
            return False
        return True


@contextlib.contextmanager
def _locked(path: Path, how: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, how)
        yield descriptor
    finally:
        os.close(descriptor)


def free_ports(*wishes: int) -> list[int]:
    """Each wish, or another port in place of one that is taken or 0."""
    with contextlib.ExitStack() as held:
        return [held.enter_context(_listener(wish)).getsockname()[1] for wish in wishes]


def _listener(wish: int) -> socket.socket:
    try:
        return socket.create_server((HOST, wish))
    except OSError:
        return socket.create_server((HOST, 0))
