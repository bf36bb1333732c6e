"""The loopback HTTP server under both vendor fakes: it logs requests, dates responses and injects faults."""

import json
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from integration_tests.fakes.clock import Clock


@dataclass(frozen=True)
class Request:
    path: str  # as sent, since an id may hold an escaped slash
    query: dict[str, list[str]]
    headers: Message

    def param(self, name: str) -> str | None:
        return self.query[name][-1] if name in self.query else None


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes | Path = b""
    headers: dict[str, str] = field(default_factory=dict)
    cut_after: int | None = None  # drop the connection after this many bytes of the body
    chunked: bool = False  # send no Content-Length

    @classmethod
    def json(cls, status: int, value: Any, headers: dict[str, str] | None = None) -> Self:
        return cls(status, json.dumps(value).encode(), {"Content-Type": "application/json", **(headers or {})})


Handler = Callable[[Request], Response]
Interceptor = Callable[[Request, Handler], Response]


class FakeServer:
    """Serves `handle` on a free loopback port while it is open as a context manager.

    A test sets `intercept` to stand between the wire and the vendor: it may fail a request, damage
    the real answer, or change the vendor's data in the middle of a sync.
    """

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.latency = 0.0  # the real seconds for which each admitted request holds its slot
        self.hurry = threading.Event()  # cuts that short
        self.requests: list[Request] = []
        self.intercept: Interceptor = lambda request, handle: handle(request)

    def handle(self, request: Request) -> Response:
        raise NotImplementedError

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        self._server = _Server(self)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, fake: FakeServer) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.fake = fake


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:  # tests kill connectors in the middle of a request
            self.close_connection = True

    def do_GET(self) -> None:
        fake, target = self.server.fake, urlsplit(self.path)
        request = Request(target.path, parse_qs(target.query, keep_blank_values=True), self.headers)
        fake.requests.append(request)
        date = format_datetime(fake.clock.now, usegmt=True)
        response = fake.intercept(request, fake.handle)
        self.send_response_only(response.status)
        for name, value in {"Date": date, **response.headers}.items():
            self.send_header(name, value)
        if isinstance(response.body, Path):
            self._send_file(response.body)
        else:
            self._send_bytes(response.body, response)

    def _send_file(self, path: Path) -> None:
        self.send_header("Content-Length", str(path.stat().st_size))
        self.end_headers()
        with path.open("rb") as file:
            shutil.copyfileobj(file, self.wfile, 1 << 20)

    def _send_bytes(self, body: bytes, response: Response) -> None:
        if response.chunked:
            self.send_header("Transfer-Encoding", "chunked")
            body = (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n"
        else:
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: response.cut_after])
        if response.cut_after is not None:
            self.close_connection = True

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: tests read `FakeServer.requests`."""
