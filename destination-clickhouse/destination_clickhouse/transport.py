"""Opens connections to ClickHouse: direct or through SSH, plain or with verified TLS."""

import contextlib
import socket
import ssl
from typing import TYPE_CHECKING

from destination_clickhouse.faults import Stranger, Unreachable
from destination_clickhouse.settings import NATIVE_TLS_PORT, Settings

if TYPE_CHECKING:
    from destination_clickhouse.tunnel import Bastion

CONNECT_SECONDS = 10.0
PROBE_SECONDS = 2.0


class Link:
    """As much of a socket as the driver uses. Until the server's first byte, the short timeout of connecting holds."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._later_timeout: float | None = None
        self._is_greeted = False
        self.sendall, self.gettimeout = connected.sendall, connected.gettimeout
        self.shutdown, self.close = connected.shutdown, connected.close

    def settimeout(self, seconds: float | None) -> None:
        self._later_timeout = seconds
        if self._is_greeted:
            self._socket.settimeout(seconds)

    def setsockopt(self, level: int, option: int, value: int) -> None:
        if self._socket.family != socket.AF_UNIX:  # the near end of a tunnel has no TCP options
            self._socket.setsockopt(level, option, value)

    def recv_into(self, buffer: bytearray) -> int:
        count = self._socket.recv_into(buffer)
        if not self._is_greeted:
            self._is_greeted = True
            self._socket.settimeout(self._later_timeout)
        return count


class Transport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._bastion: Bastion | None = None
        if settings.tunnel:
            from destination_clickhouse import tunnel  # paramiko is slow to import

            self._bastion = tunnel.Bastion(settings.tunnel)

    def open(self) -> Link:
        try:
            return Link(self._connect(self._settings.tls, CONNECT_SECONDS))
        except OSError as error:
            raise Unreachable from error

    def close(self) -> None:
        if self._bastion:
            self._bastion.close()

    def identify(self) -> Stranger | None:
        """What else listens on a port that did not return the greeting? A server that is waking is neither."""
        tls = self._settings.tls
        if tls and self._settings.port == NATIVE_TLS_PORT:  # whatever the proxy of a sleeping service might answer
            return None
        if not tls:
            with contextlib.suppress(OSError, Unreachable):
                with contextlib.suppress(ssl.SSLCertVerificationError):  # any certificate shows that it speaks TLS
                    self._connect(ssl.create_default_context(), PROBE_SECONDS).close()
                return Stranger.TLS
        with contextlib.suppress(OSError, Unreachable), self._connect(tls, PROBE_SECONDS) as probe:
            probe.sendall(b"GET /ping HTTP/1.0\r\n\r\n")
            answer = probe.recv(4096)
            if answer.startswith(b"HTTP/") and b"clickhouse-client" not in answer:  # how the native port answers HTTP
                return Stranger.HTTP
        return None

    def _connect(self, tls: ssl.SSLContext | None, timeout: float) -> socket.socket:
        address = self._settings.host, self._settings.port
        dial = self._bastion.forward if self._bastion else socket.create_connection
        plain = dial(address, timeout)
        return tls.wrap_socket(plain, server_hostname=self._settings.host) if tls else plain
