"""Turns an export line into a record. Only timestamps and three loosely typed fields are touched."""

import json
import re
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Raw

from connector_kit import rawjson
from connector_kit.rawjson import NULL
from connector_kit.records import encode_record
from connector_kit.streams import load_fields

_FIELDS = load_fields("source_amplitude", "events")
_TIMESTAMPS = [name for name, schema in _FIELDS.items() if schema.get("format") == "date-time"]
_TEXTS = ("paying", "amplitude_attribution_ids")  # also seen as a boolean, and as an array
_QUOTED_NUMBER = re.compile(rb'"(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)"')

_SLOTS = {name.replace("$", "_"): name for name in _FIELDS}
_Event: Any = msgspec.defstruct(
    "Event",
    [(slot, str | None, None) if slot in _TIMESTAMPS else (slot, Raw, NULL) for slot in _SLOTS],
    rename=_SLOTS,
    forbid_unknown_fields=True,
    gc=False,
)
_decode = msgspec.json.Decoder(_Event).decode
_encode = msgspec.json.Encoder().encode
_parse = datetime.fromisoformat


def to_record(line: bytes) -> bytes:
    """Raises ValueError if the line is not a JSON object."""
    try:
        return _usual(line)
    except ValueError:
        return _any(line)


def _usual(line: bytes) -> bytes:
    """For a line with known fields, and timestamps as in `2025-03-10 09:14:07.312000`."""
    event = _decode(line)
    for name in _TIMESTAMPS:
        if (text := getattr(event, name)) is not None:
            usual = len(text) == 26 and text[19] == "." and not _parse(text).tzinfo
            setattr(event, name, f"{text[:10]}T{text[11:]}+00:00" if usual else _rfc3339(text))
    if not event.paying == event.amplitude_attribution_ids == event.sample_rate == NULL:
        for name in _TEXTS:
            setattr(event, name, _as_text(getattr(event, name)))
        event.sample_rate = _as_number(event.sample_rate)
    return _encode(event)


def _any(line: bytes) -> bytes:
    """A value that cannot be given its declared type becomes null, and is kept in `additional_fields`."""
    values, displaced = dict.fromkeys(_FIELDS, NULL) | rawjson.members(line), {}
    for name, convert in _CONVERSIONS.items():
        try:
            values[name] = convert(values[name])
        except ValueError:
            values[name], displaced[name] = NULL, values[name]
    return encode_record(values, _FIELDS.keys(), displaced)


def _rfc3339(text: str) -> str | None:
    if not text:
        return None
    moment = _parse(text)
    if re.search(r"\.\d{7}", text) or not 1 < moment.year < 9999:
        raise ValueError
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat()


def _as_timestamp(raw: Raw) -> Raw:
    return Raw(_encode(_rfc3339(msgspec.json.decode(raw, type=str | None) or "")))


def _as_text(raw: Raw) -> Raw:
    if raw == NULL or bytes(raw).startswith(b'"'):
        return raw
    return Raw(json.dumps(rawjson.compact(bytes(raw)).decode()))


def _as_number(raw: Raw) -> Raw:
    text = bytes(raw)
    if text in (b"null", b'""'):
        return NULL
    if not (number := _QUOTED_NUMBER.fullmatch(text if text.startswith(b'"') else b'"%b"' % text)):
        raise ValueError
    return Raw(number[1])


_CONVERSIONS = {
    **dict.fromkeys(_TIMESTAMPS, _as_timestamp),
    **dict.fromkeys(_TEXTS, _as_text),
    "sample_rate": _as_number,
}
