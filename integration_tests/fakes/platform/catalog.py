"""What the user chose for each stream, and the catalog entries that each connector gets for it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

Json = dict[str, Any]


class Key(NamedTuple):
    namespace: str | None
    name: str

    @classmethod
    def of(cls, descriptor: Json) -> Self:
        return cls(descriptor.get("namespace"), descriptor["name"])

    @property
    def descriptor(self) -> Json:
        return {"name": self.name} | ({} if self.namespace is None else {"namespace": self.namespace})


@dataclass(frozen=True)
class Naming:
    """`namespace` is a template. Blank is "destination default", and the placeholder alone is "source"."""

    namespace: str = ""
    prefix: str = ""

    def apply(self, key: Key) -> Key:
        namespace = self.namespace.replace("${SOURCE_NAMESPACE}", key.namespace or "")
        return Key(namespace if namespace.strip() else None, self.prefix + key.name)


@dataclass(frozen=True)
class Selection:
    stream: Json  # as discovered
    sync_mode: str
    destination_sync_mode: str  # append, append_dedup, overwrite or overwrite_dedup

    @property
    def key(self) -> Key:
        return Key.of(self.stream)

    @property
    def is_incremental(self) -> bool:
        return self.sync_mode == "incremental"

    @property
    def overwrites(self) -> bool:
        return self.destination_sync_mode.startswith("overwrite")

    @property
    def primary_key(self) -> list[list[str]]:
        return self.stream.get("source_defined_primary_key") or []

    @property
    def fields(self) -> Json:
        return self.stream["json_schema"].get("properties", {})

    def entry(self, key: Key, ids: Json) -> Json:
        """With generation ids, the minimum alone says that a stream is overwritten."""
        mode = self.destination_sync_mode
        rest = {name: value for name, value in self.stream.items() if name != "namespace"}
        return {
            "stream": rest | key.descriptor,
            "sync_mode": self.sync_mode,
            "destination_sync_mode": mode.replace("overwrite", "append") if ids else mode,
            "primary_key": self.primary_key,
            "cursor_field": self.stream.get("default_cursor_field") or [],
            **ids,
        }
