"""Reads an export archive: a zip of gzip files, each with one event a line."""

import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from gzip import BadGzipFile
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from isal import igzip, isal_zlib

from connector_kit.concurrency import one_ahead
from connector_kit.errors import Failure
from connector_kit.lines import MAX_LINE_BYTES, LineTooLong, split_lines, whole_lines
from source_amplitude import hours

_PIECE_BYTES = 1 << 20  # unpacked at a time, on another thread
_CHUNK_BYTES = 128 << 10  # its events stay in the processor's cache from decoding to encoding

MAX_EXPANSION = 500  # random ids keep real events far below this; one layer of deflate can reach 1,032
_RECORD_BYTES = 1024  # even the line `{}` becomes a record with every field
_SHORTEST_MEAN_LINE = 16  # under half a uuid; it bounds the memory that one chunk's records take

# The hour is not padded, so names do not sort by it. Before November 2014 files were by the day.
_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:_(\d\d?))?(?:#(\d+))?[^/]*$")


class DamagedMember(Exception):
    """A gzip file is cut or corrupt, though the zip around it is whole."""


class Archive:
    """Each byte read of the file earns room for what it unpacks to, so a bomb is refused near its start."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._zip = file, ZipFile(file)
        self._room = MAX_LINE_BYTES

    def members_by_hour(self, window: range) -> dict[int, list[ZipInfo]]:
        """In order. A file whose name gives no hour in the window is counted to the nearest one, never dropped."""
        placed = []
        for member in self._zip.infolist():
            if not member.is_dir() and not member.filename.endswith("_complete"):
                found = _NAME.search(member.filename)
                day, hour, part = found.groups("0") if found else ("1970-01-01", 0, 0)
                placed.append((min(max(hours.parse(day) + int(hour), window[0]), window[-1]), int(part), member))
        by_hour: dict[int, list[ZipInfo]] = {}
        for hour, _, member in sorted(placed, key=lambda entry: entry[:2]):
            by_hour.setdefault(hour, []).append(member)
        return by_hour

    def read_lines(self, member: ZipInfo) -> Iterator[list[bytes]]:
        """A file's lines, blank ones too, about a hundred at a time."""
        self._take_room(member.file_size - member.compress_size, member)  # gzip padding unpacks to no lines at all
        try:
            with self._zip.open(member) as packed, closing(_unpacked(packed)) as chunks:
                position = self._file.tell()
                for text in whole_lines(chunks):
                    if text:
                        lines = split_lines(text if text.endswith(b"\n") else text + b"\n")
                        if len(lines) > _CHUNK_BYTES // _SHORTEST_MEAN_LINE:
                            raise _not_an_export(member, "holds a flood of lines that are too short to be events")
                        before, position = position, self._file.tell()
                        self._room += MAX_EXPANSION * (position - before)
                        self._take_room(max(len(text), _RECORD_BYTES * len(lines)), member)
                        yield lines
        except (BadGzipFile, BadZipFile, EOFError, isal_zlib.error, zlib.error):
            raise DamagedMember from None
        except LineTooLong:
            raise _not_an_export(
                member, f"has a line longer than {MAX_LINE_BYTES >> 20} MiB, which is the limit and far above any event"
            ) from None

    def _take_room(self, size: int, member: ZipInfo) -> None:
        self._room -= size
        if self._room < 0:
            raise _not_an_export(
                member, f"unpacks to over {MAX_EXPANSION} times its size, which is the limit and far above any export"
            )


def _unpacked(packed: IO[bytes]) -> Generator[bytes, None, None]:
    with igzip.open(packed) as file, closing(one_ahead(iter(partial(file.read, _PIECE_BYTES), b""))) as pieces:
        for piece in pieces:
            end = 0
            while end < len(piece):  # a cut at a newline spares `whole_lines` a copy
                start, end = end, piece.find(b"\n", end + _CHUNK_BYTES - 1) + 1 or len(piece)
                yield piece[start:end]


def _not_an_export(member: ZipInfo, why: str) -> Failure:
    return Failure(
        f"The export file {member.filename} {why}. Check `api_url` if you set it; otherwise ask Amplitude's support "
        "about that file. All earlier hours are saved."
    )


def checksum(lines: list[bytes]) -> int:
    """Adds up over any lines in any order, so it does not depend on how an export is cut into files."""
    return sum(map(isal_zlib.crc32, lines))
