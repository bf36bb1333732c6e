"""Builds the configured catalog: which streams are synced, and how."""

from collections.abc import Mapping, Sequence
from typing import Any

from connector_kit.files import StreamId
from headrace.pipeline import Source

Discovered = Mapping[str, Any]


def stream_id(stream: Discovered) -> StreamId:
    return StreamId(stream.get("namespace") or None, stream["name"])


def choose(source: Source, discovered: Sequence[Discovered]) -> list[Discovered]:
    if source.streams is None:
        return [stream for stream in discovered if stream.get("is_suggested", True)]
    by_name = {str(stream_id(stream)): stream for stream in discovered}
    return [by_name[name] for name in dict.fromkeys(node.choice("stream", by_name) for node in source.streams)]


def configure(stream: Discovered) -> dict[str, Any]:
    """Incremental and deduplicated where the source allows it, and otherwise replaced in every sync."""
    key, cursor = stream.get("source_defined_primary_key"), stream.get("default_cursor_field")
    incremental = "incremental" in stream["supported_sync_modes"] and (cursor or stream.get("source_defined_cursor"))
    return {
        "stream": stream,
        "sync_mode": "incremental" if incremental else "full_refresh",
        "destination_sync_mode": ("append_dedup" if key else "append") if incremental else "overwrite",
        "primary_key": key or [],
        "cursor_field": cursor or [],
    }
