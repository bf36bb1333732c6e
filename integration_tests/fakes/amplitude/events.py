"""Invented events in the shape of the export: the 55 keys of recorded exports, spelled as there."""

import json
from datetime import UTC, datetime, timedelta
from functools import cache
from random import Random
from typing import Any
from uuid import UUID

from integration_tests.fakes.amplitude.project import PROJECT_ID

Event = dict[str, Any]

# Assumption: only null has been observed in these three, and the documented types disagree.
LOOSE_FIELDS: dict[str, Event] = {
    "null": {},
    "typed": {"paying": True, "sample_rate": 0.25, "amplitude_attribution_ids": ["a-1", "a-2"]},
    "strings": {"paying": "true", "sample_rate": "0.25", "amplitude_attribution_ids": "a-1"},
}

# Observed: every key is on every event, null when its value is unknown or the key is retired.
_BLANK: Event = dict.fromkeys(
    """
    $insert_id $insert_key $schema adid amplitude_attribution_ids amplitude_event_type amplitude_id app
    city client_event_time client_upload_time country data data_type device_brand device_carrier
    device_family device_id device_manufacturer device_model device_type dma event_id event_properties
    event_time event_type global_user_properties group_properties groups idfa ip_address
    is_attribution_event language library location_lat location_lng os_name os_version partner_id paying
    plan platform processed_time region sample_rate server_received_time server_upload_time session_id
    source_id start_version user_creation_time user_id user_properties uuid version_name
    """.split()  # noqa: SIM905
)

_USERS = 5_000
_FIRST_UPLOAD_TIME = datetime(2014, 5, 1, tzinfo=UTC)
_EVENT_TYPES = (
    "[Amplitude] Page Viewed",
    "[Amplitude] Element Clicked",
    "session_start",
    "Product Viewed",
    "Search Run",
    "Cart Updated",
    "Order Paid",
)
_PLACE_KEYS = ("country", "region", "city", "dma", "language", "location_lat", "location_lng")
_PLACES = (
    ("United States", "Colorado", "Denver", "Denver, CO", "English", 39.7392, -104.9903),
    ("United States", "Oregon", "Portland", "Portland, OR", "English", None, None),
    ("Brazil", "São Paulo", "São Paulo", None, "Portuguese", -23.5505, -46.6333),
    ("Germany", "Bavaria", "München", None, "German", None, None),
    ("Japan", "Tokyo", "東京", None, "Japanese", 35.6762, 139.6503),
    (None, None, None, None, "English", None, None),
)
_DEVICE_KEYS = ("platform", "os_name", "os_version", "device_family", "device_type", "library")
_DEVICES = (
    ("Web", "Chrome", "137", "Mac OS X", "Mac", "amplitude-ts/2.11.1"),
    ("Web", "Firefox", "128", "Windows", "Windows", "amplitude-ts/2.11.1"),
    ("iOS", "ios", "18.3.1", "Apple iPhone", "Apple iPhone 15", "amplitude-swift/1.11.7"),
    ("Android", "android", "15", "Google Pixel", "Google Pixel 8", "amplitude-kotlin/1.19.4"),
)


def make_event(upload_time: datetime, rng: Random, **fields: Any) -> Event:
    """An event that depends only on the arguments. A datetime in `fields` gets the export's spelling."""
    uploaded = upload_time.astimezone(UTC)
    user, event_type = rng.randrange(_USERS), rng.choice(_EVENT_TYPES)
    received = uploaded - timedelta(milliseconds=rng.randrange(50))
    happened = received - _time_on_device(rng)
    # Docs, user data lookup: event_time corrects a device's clock that is off by more than a minute.
    skew = timedelta(minutes=17 if user % 40 == 0 else 0)
    from_server = event_type == "Order Paid"
    return {
        **_profile(user),
        "$insert_id": f"{rng.getrandbits(96):024x}",
        "client_event_time": _spell(happened + skew),
        "client_upload_time": _spell(received + skew),
        "data": {
            "path": "/batch" if from_server else "/2/httpapi",
            "group_first_event": {},
            "group_ids": {},
        },
        "event_id": rng.randrange(1, 100_000),
        "event_properties": _properties(event_type, rng),
        "event_time": _spell(happened),
        "event_type": event_type,
        "group_properties": {},
        "groups": {"account": [f"account-{user % 97}"]} if user % 5 == 0 else {},
        "plan": {"branch": "main", "source": "backend", "version": "12"} if from_server else {},
        "processed_time": _spell(uploaded + timedelta(microseconds=rng.randrange(2_000_000))),
        "server_received_time": _spell(received),
        # Fivetran's docs: the earliest events have no upload time.
        "server_upload_time": _spell(uploaded) if uploaded >= _FIRST_UPLOAD_TIME else None,
        # Observed: -1 on an event that was sent outside a session.
        "session_id": -1 if from_server else int(happened.timestamp() * 1000) - rng.randrange(1_800_000),
        "user_properties": {"tier": ("free", "team", "business")[user % 3], "flags": [f"exp-{user % 11}"]},
        "uuid": str(UUID(int=rng.getrandbits(128), version=4)),
        **{key: _spell(value) if isinstance(value, datetime) else value for key, value in fields.items()},
    }


def encode(event: Event) -> bytes:
    # UTF-8 cannot hold a lone surrogate; backslashreplace writes it as its JSON escape.
    return json.dumps(event, separators=(",", ":"), ensure_ascii=False).encode(errors="backslashreplace")


def _spell(moment: datetime) -> str:
    # Observed, against the documented ISO 8601: a space, no zone, and six fraction digits or none.
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(" ")


def _time_on_device(rng: Random) -> timedelta:
    # Observed: an event can reach Amplitude weeks after it happened.
    was_offline = rng.random() < 0.02
    return timedelta(milliseconds=rng.randrange(21 * 86_400_000 if was_offline else 30_000))


@cache
def _profile(user: int) -> Event:
    """The values that all of a user's events share. They are scalars, so a shallow copy is safe."""
    rng = Random(user)
    device = dict(zip(_DEVICE_KEYS, rng.choice(_DEVICES), strict=True))
    advertising_id = str(UUID(int=rng.getrandbits(128), version=4))
    return {
        **_BLANK,
        **device,
        **dict(zip(_PLACE_KEYS, rng.choice(_PLACES), strict=True)),
        "adid": advertising_id if device["platform"] == "Android" else None,
        "amplitude_id": rng.randrange(10**11, 10**12),
        "app": PROJECT_ID,
        "data_type": "event",
        "device_carrier": None if device["platform"] == "Web" else f"carrier-{user % 4}",
        "device_id": f"{rng.getrandbits(80):020x}",
        "idfa": advertising_id if device["platform"] == "iOS" else None,
        "ip_address": f"203.0.113.{rng.randrange(1, 255)}",
        "start_version": f"3.{rng.randrange(9)}.0",
        # Observed: a user id can be missing, or look like a number.
        "user_id": rng.choices((f"user-{user}", str(100_000 + user), None), (8, 1, 1))[0],
        "version_name": f"4.{rng.randrange(4)}.1",
    }


def _properties(event_type: str, rng: Random) -> dict[str, Any]:
    # Observed: keys hold dots, spaces and question marks, and one key's values can differ in type.
    product = rng.randrange(2_000)
    match event_type:
        case "session_start":
            return {}
        case "Cart Updated" | "Order Paid":
            total = rng.randrange(100, 50_000) / 100
            return {
                "cart.items": [{"sku": f"sku-{product}", "quantity": rng.randrange(1, 4)}],
                "total": total if product % 4 else f"{total:.2f}",
                "gift?": product % 9 == 0,
            }
        case "Search Run":
            return {"query": rng.choice(("lamp", 'desk 48"', "café", "椅子")), "filters": {"max": product}}
        case _:
            return {"Page URL": f"https://shop.example.com/products/{product}", "position": product % 24}
