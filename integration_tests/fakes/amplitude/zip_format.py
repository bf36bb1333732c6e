"""Writes zip archives in each layout that a server may choose (PKWARE's APPNOTE, section 4.3).

`zipfile` cannot be made to write zip64 directory records for a small archive, and it would checksum a
benchmark's members again on every request.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from struct import pack
from typing import Self

from integration_tests.fakes.amplitude.quirks import Quirks

_STORED, _DEFLATED = 0, 8
_HAS_DESCRIPTOR = 1 << 3
_VERSION, _VERSION_ZIP64 = 20, 45
_MIDNIGHT, _FIRST_DOS_DAY = 0, 0x21
_SEE_ZIP64 = 0xFFFFFFFF


@dataclass(frozen=True)
class Content:
    data: bytes
    crc: int

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(data, zlib.crc32(data))


Entry = tuple[str, Content]


def write_zip(entries: Sequence[Entry], quirks: Quirks) -> bytes:
    pieces: list[bytes] = []
    directory: list[bytes] = []
    offset = 0
    for name, content in entries:
        body = zlib.compress(content.data, 1, -zlib.MAX_WBITS) if quirks.deflated else content.data
        sizes = (len(content.data), len(body))
        local = [_local_header(name.encode(), content.crc, sizes, quirks), body]
        if quirks.data_descriptors:
            layout = "<4sIQQ" if quirks.zip64 else "<4sIII"
            local.append(pack(layout, b"PK\7\x08", content.crc, len(body), len(content.data)))
        directory.append(_directory_header(name.encode(), content.crc, sizes, offset, quirks))
        pieces += local
        offset += sum(map(len, local))
    return b"".join([*pieces, *directory, _end(len(entries), sum(map(len, directory)), offset, quirks)])


def _local_header(name: bytes, crc: int, sizes: tuple[int, int], quirks: Quirks) -> bytes:
    if quirks.data_descriptors:
        crc, sizes = 0, (0, 0)
    extra = _zip64_extra(*sizes) if quirks.zip64 else b""
    return b"PK\3\4" + _shared_fields(crc, sizes, quirks) + pack("<HH", len(name), len(extra)) + name + extra


def _directory_header(name: bytes, crc: int, sizes: tuple[int, int], offset: int, quirks: Quirks) -> bytes:
    extra = _zip64_extra(*sizes, offset) if quirks.zip64 else b""
    place = pack("<HH10xI", len(name), len(extra), _SEE_ZIP64 if quirks.zip64 else offset)
    return pack("<4sH", b"PK\1\2", _VERSION_ZIP64) + _shared_fields(crc, sizes, quirks) + place + name + extra


def _shared_fields(crc: int, sizes: tuple[int, int], quirks: Quirks) -> bytes:
    raw, packed = (_SEE_ZIP64, _SEE_ZIP64) if quirks.zip64 else sizes
    version = _VERSION_ZIP64 if quirks.zip64 else _VERSION
    flags = _HAS_DESCRIPTOR if quirks.data_descriptors else 0
    method = _DEFLATED if quirks.deflated else _STORED
    return pack("<5H3I", version, flags, method, _MIDNIGHT, _FIRST_DOS_DAY, crc, packed, raw)


def _zip64_extra(*values: int) -> bytes:
    return pack(f"<HH{len(values)}Q", 1, 8 * len(values), *values)


def _end(count: int, size: int, offset: int, quirks: Quirks) -> bytes:
    if not quirks.zip64:
        return pack("<4s4xHHII2x", b"PK\5\6", count, count, size, offset)
    record = pack("<HH8x4Q", _VERSION_ZIP64, _VERSION_ZIP64, count, count, size, offset)
    locator = pack("<4s4xQI", b"PK\6\7", offset + size, 1)
    end = pack("<4s4xHHII2x", b"PK\5\6", 0xFFFF, 0xFFFF, _SEE_ZIP64, _SEE_ZIP64)
    return pack("<4sQ", b"PK\6\6", len(record)) + record + locator + end
