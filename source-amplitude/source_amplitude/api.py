"""The one module that speaks to Amplitude."""

import tempfile
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cached_property, partial
from typing import IO

import requests

from connector_kit.errors import Failure
from connector_kit.http import Http, RateLimited, Retry, vendor_time
from source_amplitude import hours, refusals
from source_amplitude.settings import Settings

MOST_AT_ONCE = 5  # for all of a project's REST endpoints together
SPOOL_BYTES = 1 << 30  # an archive of several hours that is larger than this is asked for in parts
HOUR_SPOOL_BYTES = 5 << 30  # above Amplitude's own cap of 4 GB
_EXPORT = "/api/2/export"
_CHEAPEST = "/api/2/events/list"


class TooLarge(Exception):
    """Amplitude would not, or could not, export that many hours at once."""


class Api:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._http = Http("Amplitude", settings.url, (settings.api_key, settings.secret_key))
        self._slots = threading.Semaphore(MOST_AT_ONCE)

    def check(self) -> None:
        self._http.get(_CHEAPEST, {}, partial(self._raise_for_refusal, _CHEAPEST))

    @cached_property
    def now(self) -> datetime:
        """Amplitude's time at the start of the sync. Any answer tells it, so no other limit holds up the export."""

        def read(response: requests.Response) -> datetime:
            if failure := refusals.wrong_credentials(response.status_code, response.text, self._settings):
                raise failure
            return vendor_time(response)

        return self._http.get(_CHEAPEST, {}, read)

    def export(self, window: range) -> IO[bytes] | None:
        """The window's archive, in a file that has no name and so cannot be left behind. None if it is empty."""
        divisible = len(window) > 1

        def read(response: requests.Response) -> IO[bytes] | None:
            if response.status_code == 404:
                return None
            if response.status_code == 400 or (response.status_code == 504 and divisible):
                raise TooLarge
            if response.status_code == 504:
                raise Retry("HTTP 504", if_it_lasts=TooLarge())
            self._raise_for_refusal(_EXPORT, response)
            return _spool(response, SPOOL_BYTES if divisible else HOUR_SPOOL_BYTES)

        return self._http.get(
            _EXPORT,
            {"start": hours.spell(window[0]), "end": hours.spell(window[-1])},
            read,
            timeout=self._settings.timeout_seconds,
            gate=lambda: self._slots,
            on_timeout=TooLarge() if divisible else None,
        )

    def _raise_for_refusal(self, path: str, response: requests.Response) -> None:
        status = response.status_code
        if status == 200:
            return
        if status == 429:
            raise RateLimited("the project's rate limit is reached")
        if status >= 500 or status == 408:
            raise Retry(f"HTTP {status}")
        raise (
            refusals.wrong_credentials(status, response.text, self._settings)
            or refusals.cutoff(status, response.text)
            or refusals.unexpected(path, status, response.text)
        )


def _spool(response: requests.Response, most_bytes: int) -> IO[bytes]:
    """A zip's index is at its end, so nothing can be read before all of it is here."""
    if int(response.headers.get("Content-Length", 0)) > most_bytes:
        raise TooLarge
    with ExitStack() as unless_kept:
        with _disk_errors():
            file = unless_kept.enter_context(tempfile.TemporaryFile())
        for chunk in response.iter_content(1 << 20):
            with _disk_errors():
                file.write(chunk)
                file.flush()
            if file.tell() > most_bytes:
                raise TooLarge
        if not _is_whole_zip(file):
            raise Retry("the archive is damaged")
        unless_kept.pop_all()
        return file


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(
            f"An export cannot be written to {tempfile.gettempdir()}: {error.strerror}. "
            "Free some space there, or set TMPDIR to a larger disk."
        ) from None


def _is_whole_zip(file: IO[bytes]) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError):
        return False
