"""Reads an export archive: a zip of gzip files, each with one event a line."""

import re
from collections.abc import Iterator
from functools import partial
from gzip import BadGzipFile
from zipfile import ZipFile, ZipInfo

from isal import igzip, isal_zlib

from connector_kit.errors import Failure
from connector_kit.lines import MAX_LINE_BYTES, LineTooLong, split_lines, whole_lines
from source_amplitude import hours

_CHUNK_BYTES = 256 << 10  # its events stay in the processor's cache from decoding to encoding

# The hour is not padded, so names do not sort by it. Before November 2014 files were by the day.
_NAME = re.compile(r"(\d{4}-\d\d-\d\d)(?:_(\d\d?))?(?:#(\d+))?[^/]*$")


class DamagedMember(Exception):
    """A gzip file is cut or corrupt, though the zip around it is whole."""


def members_by_hour(archive: ZipFile, window: range) -> dict[int, list[ZipInfo]]:
    """In order. A file whose name gives no hour in the window is counted to the nearest one, never dropped."""
    placed = []
    for member in archive.infolist():
        if not member.is_dir() and not member.filename.endswith("_complete"):
            day, hour, part = found.groups("0") if (found := _NAME.search(member.filename)) else ("1970-01-01", 0, 0)
            placed.append((min(max(hours.parse(day) + int(hour), window[0]), window[-1]), int(part), member))
    by_hour: dict[int, list[ZipInfo]] = {}
    for hour, _, member in sorted(placed, key=lambda entry: entry[:2]):
        by_hour.setdefault(hour, []).append(member)
    return by_hour


def read_lines(archive: ZipFile, member: ZipInfo) -> Iterator[list[bytes]]:
    """A file's lines, blank ones too, some hundreds at a time."""
    try:
        with archive.open(member) as packed, igzip.open(packed) as file:
            for text in whole_lines(iter(partial(file.read, _CHUNK_BYTES), b"")):
                if text:
                    yield split_lines(text if text.endswith(b"\n") else text + b"\n")
    except (BadGzipFile, EOFError, isal_zlib.error):
        raise DamagedMember from None
    except LineTooLong:
        raise Failure(
            f"The export file {member.filename} has a line longer than {MAX_LINE_BYTES >> 20} MiB, which is the limit "
            "and far above any event. Ask Amplitude's support about that file."
        ) from None


def checksum(lines: list[bytes]) -> int:
    """Adds up over any lines in any order, so it does not depend on how an export is cut into files."""
    return sum(map(isal_zlib.crc32, lines))
