"""The command lines of our connectors and of the peers, and what they read and write."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.measure import BIN, Run, measure
from integration_tests.harness import ROOT, configured

Command = tuple[object, ...]

# Nothing else is inherited, so no proxy or setting of the user's reaches a peer.
ENVIRONMENT = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ} | {
    "DO_NOT_TRACK": "1",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
}

SOURCE_AMPLITUDE: Command = (BIN / "source-amplitude",)
SOURCE_STRIPE: Command = (BIN / "source-stripe",)


@dataclass(frozen=True)
class Peer:
    package: str
    environment: str  # in .venvs
    launcher: str  # in benchmarks/peers

    @property
    def _python(self) -> Path:
        return ROOT / ".venvs" / self.environment / "bin" / "python"

    def command(self, *words: object) -> Command:
        return (self._python, ROOT / "benchmarks" / "peers" / self.launcher, *words)

    @property
    def name(self) -> str:
        """With the version that is installed."""
        script = f"import importlib.metadata as m; print(m.version({self.package!r}))"
        return f"{self.package} {subprocess.check_output([self._python, '-c', script], text=True).strip()}"


AIRBYTE_AMPLITUDE = Peer("airbyte-source-amplitude", "airbyte-amplitude", "airbyte_amplitude.py")
AIRBYTE_STRIPE = Peer("airbyte-source-stripe", "airbyte-stripe", "airbyte_stripe.py")
DLT = Peer("dlt", "dlt", "dlt_pipeline.py")


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="headrace-bench-") as name:
        yield Path(name)


def file_options(folder: Path, **files: object) -> list[object]:
    """Write each value as JSON, and return the options that name those files."""
    words: list[object] = []
    for name, value in files.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
        words += [f"--{name}", folder / f"{name}.json"]
    return words


def catalog(source: Command, config: dict[str, Any], stream: str) -> dict[str, Any]:
    """Before a timed run, this also brings the program's files into the page cache."""
    with scratch() as folder:
        command = [*source, "discover", *file_options(folder, config=config)]
        messages = map(json.loads, subprocess.check_output(command, cwd=folder, env=ENVIRONMENT).splitlines())
    [found] = [message["catalog"] for message in messages if message["type"] == "CATALOG"]
    return {"streams": [configured(entry) for entry in found["streams"] if entry["name"] == stream]}


def read(source: Command, config: dict[str, Any], stream: str, folder: Path) -> Run:
    """A first sync of one stream, to a file."""
    files = file_options(folder, config=config, catalog=catalog(source, config, stream))
    return measure([*source, "read", *files], folder, env=ENVIRONMENT)


def records(folder: Path, *fields: str) -> Iterator[dict[str, Any]]:
    """Some fields of each record that `read` left in `folder`."""
    data = msgspec.defstruct("Data", fields)
    record = msgspec.defstruct("Record", [("data", data)])
    decode = msgspec.json.Decoder(msgspec.defstruct("Message", [("record", record | None, None)])).decode
    with (folder / "output").open("rb") as file:
        for message in map(decode, filter(bytes.strip, file)):
            if message.record:
                yield msgspec.structs.asdict(message.record.data)
