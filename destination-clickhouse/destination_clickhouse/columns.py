"""Fits many values of one column at once. A shortcut gives what `values` would give, or steps aside."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Raw

from destination_clickhouse.kinds import Kind, Simple, Timestamp
from destination_clickhouse.values import END_SECOND, FIRST_SECOND, INT64

# The JSON decoder vouches for these by itself. Other kinds are decoded as Raw, and fitted afterwards.
DECODED: dict[Kind, Any] = {
    Simple.TEXT: str | None,
    Simple.BOOLEAN: bool | None,
    Simple.INTEGER: Annotated[int, msgspec.Meta(ge=INT64.start, le=INT64.stop - 1)] | None,
}

# Raises ValueError if any value is out of the ordinary.
Shortcut: TypeAlias = Callable[[Sequence[Raw]], Sequence[Any]]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)


def shortcut(kind: Kind) -> Shortcut | None:
    match kind:
        case Simple.JSON_TEXT:
            return _json_texts
        case Simple.DOUBLE:
            return _doubles
        case Timestamp(6):
            return _timestamps
    return None


def _json_texts(column: Sequence[Raw]) -> Sequence[bytes | None]:
    """Values that came from one line each hold no newline, which makes it a safe separator."""
    text = b"\n".join(column)
    values = text.split(b"\n")
    if b" " in text or b"\t" in text or b"\r" in text:
        whole = b"[%b]" % b",".join(values)
        if len(msgspec.json.format(whole, indent=-1)) != len(whole):
            values = [msgspec.json.format(value, indent=-1) for value in values]
    return [None if value == b"null" else value for value in values] if b"null" in values else values


_decode_doubles = msgspec.json.Decoder(list[float | None]).decode


def _doubles(column: Sequence[Raw]) -> list[float | None]:
    """A double that is written back as it came has lost nothing."""
    text = b"[%b]" % b",".join(column)
    values = _decode_doubles(text)
    if msgspec.json.encode(values) != text:
        raise ValueError
    return values


_decode_moments = msgspec.json.Decoder(list[datetime | None]).decode
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)


def _timestamps(column: Sequence[Raw]) -> list[int | None]:
    text = b"[%b]" % b",".join(column)
    if b".0000000" in text.translate(_DIGITS_TO_ZERO) or b"\\" in text:  # the decoder would round a seventh digit
        raise ValueError
    ticks = [
        None
        if moment is None
        else (span := moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)).days * 86_400_000_000
        + span.seconds * 1_000_000
        + span.microseconds
        for moment in _decode_moments(text)
    ]
    known = list(filter(None, ticks))
    if known and not (min(known) >= FIRST_SECOND * 10**6 and max(known) < END_SECOND * 10**6):
        raise ValueError
    return ticks
