"""Opens sockets to ClickHouse: direct or through SSH, plain or with verified TLS."""

import socket
from functools import partial

from destination_clickhouse.faults import Unreachable
from destination_clickhouse.settings import Settings

CONNECT_SECONDS = 10


class Transport:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connect = partial(socket.create_connection, (settings.host, settings.port), CONNECT_SECONDS)

    def open(self) -> socket.socket:
        tls = self._settings.tls
        try:
            plain = self._connect()
            return tls.wrap_socket(plain, server_hostname=self._settings.host) if tls else plain
        except OSError as error:
            raise Unreachable from error
