"""Catalogs and messages for the destination, as a platform would send them."""

import json

from integration_tests.harness import run

INTEGER, NUMBER, STRING, BOOLEAN, OBJECT = (
    {"type": ["null", name]} for name in ("integer", "number", "string", "boolean", "object")
)
DOUBLE = NUMBER | {"format": "double"}
DATE, TIME, TIMESTAMP = (STRING | {"format": name} for name in ("date", "time", "date-time"))
FIELDS = {"id": INTEGER, "updated": INTEGER, "value": STRING}


def array(items):
    return {"type": ["null", "array"], "items": items}


def stream(name="things", fields=FIELDS, mode="append", *, key=(), cursor=None, namespace=None, **ids):
    """A part of `key`, or `cursor`, is a name or a list of names. `ids` are the generation ids and `sync_id`."""

    def path(field):
        return [field] if isinstance(field, str) else field

    schema = {"type": "object", "properties": fields}
    return {
        "stream": {
            "name": name,
            "namespace": namespace,
            "json_schema": schema,
            "supported_sync_modes": ["incremental"],
        },
        "sync_mode": "full_refresh" if mode == "overwrite" else "incremental",
        "destination_sync_mode": mode,
        "primary_key": [path(part) for part in key],
        "cursor_field": path(cursor) if cursor else [],
        **ids,
    }


def deduped(name="things", fields=FIELDS, *, key=("id",), cursor="updated", **options):
    return stream(name, fields, "append_dedup", key=key, cursor=cursor, **options)


def line(kind, **body):
    return json.dumps({"type": kind, **body}).encode() + b"\n"


def record(data, stream="things", *, namespace=None, emitted_at=1_700_000_000_000, **more):
    """`data` as bytes is sent exactly as it is."""
    body = {"stream": stream, "namespace": namespace, "emitted_at": emitted_at, **more, "data": None}
    return line("RECORD", record=body)[:-7] + (data if isinstance(data, bytes) else json.dumps(data).encode()) + b"}}\n"


def records(*rows, stream="things"):
    """Each row is the start of (id, updated, value)."""
    return b"".join(record(dict(zip(FIELDS, row, strict=False)), stream) for row in rows)


def state(blob, stream="things", *, namespace=None, **more):
    position = {"stream_descriptor": {"name": stream, "namespace": namespace}, "stream_state": blob}
    return line("STATE", state={"type": "STREAM", "stream": position, **more})


def status(value, stream="things"):
    body = {"stream_descriptor": {"name": stream}, "status": value}
    return line("TRACE", trace={"type": "STREAM_STATUS", "emitted_at": 1, "stream_status": body})


def write(db, streams, *lines, **settings):
    """Run the destination on one catalog entry or a list of them. `settings` are added to `db.config`."""
    catalog = {"streams": streams if isinstance(streams, list) else [streams]}
    return run("destination-clickhouse", "write", config=db.config | settings, catalog=catalog, stdin=b"".join(lines))
