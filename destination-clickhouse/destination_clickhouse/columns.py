"""Fits many values of one column at once. A shortcut gives what `values` would give, or steps aside."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Raw

from destination_clickhouse.kinds import Kind, Simple, Timestamp
from destination_clickhouse.values import INT64

# The JSON decoder vouches for these by itself. Other kinds are decoded as Raw, and fitted afterwards.
DECODED: dict[Kind, Any] = {
    Simple.TEXT: str | None,
    Simple.BOOLEAN: bool | None,
    Simple.INTEGER: Annotated[int, msgspec.Meta(ge=INT64.start, le=INT64.stop - 1)] | None,
}

# Raises ValueError if any value is out of the ordinary.
Shortcut: TypeAlias = Callable[[Sequence[Raw]], Sequence[Any]]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCHS = {False: _EPOCH, True: _EPOCH.replace(tzinfo=None)}


def shortcut(kind: Kind) -> Shortcut | None:
    match kind:
        case Simple.JSON_TEXT:
            return _json_texts
        case Simple.DOUBLE:
            return _doubles
        case Timestamp(digits) if 1 <= digits <= 6:
            moment = (
                rb'"(?:19[1-9]|2[01]\d)\d-\d\d-\d\d[T ](?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,%d}0*)?'
                rb'(?:Z|[+-][01]\d:[0-5]\d)?"' % digits
            )
            pattern = re.compile(rb"(?:(?:%b|null)\n)*+" % moment)
            return partial(_timestamps, pattern, timedelta(microseconds=10 ** (6 - digits)))
    return None


def _json_texts(column: Sequence[Raw]) -> list[bytes | None]:
    """Values that came from one line each hold no newline, which makes it a safe separator."""
    text = b"\n".join(column)
    whole = b"[%b]" % text.replace(b"\n", b",")
    values = text.split(b"\n")
    if len(msgspec.json.format(whole, indent=-1)) != len(whole):
        values = [msgspec.json.format(value, indent=-1) for value in values]
    return [None if value == b"null" else value for value in values]


_decode_doubles = msgspec.json.Decoder(list[float | None]).decode


def _doubles(column: Sequence[Raw]) -> list[float | None]:
    """A double that is written back as it came has lost nothing."""
    text = b"[%b]" % b",".join(column)
    values = _decode_doubles(text)
    if msgspec.json.encode(values) != text:
        raise ValueError
    return values


def _timestamps(pattern: re.Pattern[bytes], tick: timedelta, column: Sequence[Raw]) -> list[int | None]:
    text = b"\n".join(column) + b"\n"
    if not pattern.fullmatch(text):
        raise ValueError
    parse = datetime.fromisoformat
    return [
        None if value == "null" else ((moment := parse(value)) - _EPOCHS[moment.tzinfo is None]) // tick
        for value in text.replace(b'"', b"").decode().splitlines()
    ]
