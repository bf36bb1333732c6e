"""The pipeline file: which sources go into which ClickHouse."""

import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from destination_clickhouse import names
from headrace.document import Node

OWN_SOURCES = {"source-amplitude": "source_amplitude", "source-stripe": "source_stripe"}


@dataclass(frozen=True)
class Source:
    name: str
    command: tuple[str, ...]
    database: str
    config: Mapping[str, Any] = field(repr=False)
    streams: tuple[Node, ...] | None  # checked against the catalog once that is known; None for the usual ones


@dataclass(frozen=True)
class Pipeline:
    sources: tuple[Source, ...]
    destination: Mapping[str, Any] | None = field(repr=False)  # None for the embedded ClickHouse


def own_command(package: str) -> tuple[str, ...]:
    """Run by this very Python, so that it is the same release whatever PATH holds."""
    return sys.executable, "-P", "-m", package


def load_pipeline(path: Path, environment: Mapping[str, str]) -> Pipeline:
    root = Node.load(path, environment)
    top = root.fields("the pipeline", ("sources", "destination"))
    if "sources" not in top:
        raise root.error("the pipeline has no `sources`. Add one.")
    destination = _settings(top["destination"], "`destination`") if "destination" in top else None
    database = (destination or {}).get("database")
    return Pipeline(tuple(_source(key, node, database) for key, node in top["sources"].pairs("`sources`")), destination)


def _settings(node: Node, what: str) -> dict[str, Any]:
    return {key.text("name"): value.plain() for key, value in node.pairs(what)}


def _source(key: Node, node: Node, shared_database: object) -> Source:
    name = key.text("name")
    parts = node.fields(f"the source `{name}`", ("connector", "database", "config", "streams"))
    if "connector" not in parts:
        raise key.error(f"the source `{name}` has no `connector`. Add one, such as `connector: source-stripe`.")
    if "streams" in parts and not parts["streams"].is_list:
        raise parts["streams"].error("`streams` must be a list, such as [charges, customers].")
    return Source(
        name=name,
        command=_command(parts["connector"]),
        database=names.clean(parts["database"].text("name") if "database" in parts else str(shared_database or name)),
        config=_settings(parts["config"], "`config`") if "config" in parts else {},
        streams=tuple(parts["streams"].items()) if "streams" in parts else None,
    )


def _command(node: Node) -> tuple[str, ...]:
    """One of ours, a path from the pipeline file's folder, or a name on PATH."""
    name = node.text("connector")
    if name not in OWN_SOURCES:
        if found := shutil.which(node.path.absolute().parent / Path(name).expanduser() if "/" in name else name):
            return (str(found),)
        if "/" in name:
            raise node.error(f"`{name}` is not an executable file. Paths start from this file's folder.")
    return own_command(OWN_SOURCES[node.choice("connector", OWN_SOURCES)])
