import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def section(self, source):
        """The lines about one source, with the spacing of tables taken out."""
        lines = [" ".join(line.split()) for line in self.out.splitlines()]
        starts = [place for place, line in enumerate(lines) if ": 20" in line and " in " in line]
        start = next(place for place in starts if lines[place].startswith(f"{source}: "))
        return [line for line in lines[start : min([p for p in starts if p > start], default=None)] if line]

    def ids(self, source):
        """From each heading, up to its comma, to the indented lines below it."""
        found, indented = {}, {" ".join(line.split()) for line in self.out.splitlines() if line.startswith("  ")}
        heading = None
        for line in self.section(source):
            if line not in indented:
                is_heading = any(f" {kind}, " in line for kind in ("missing", "extra", "different", "repeated"))
                heading = line.partition(",")[0] if is_heading else None
            elif heading:
                found.setdefault(heading, []).append(line)
        return found


class Headrace:
    def __init__(self, folder, db):
        self.folder, self.db = folder, db

    def write(self, **sources):
        """The first source gets the test's own database, and the others one beside it."""
        for place, (name, source) in enumerate(sources.items()):
            source["database"] = f"{self.db.name}_{name}" if place else self.db.name
        (self.folder / "pipeline.yaml").write_text(json.dumps({"sources": sources, "destination": self.db.config}))

    def __call__(self, *words):
        command = [Path(sys.executable).parent / "headrace", *words]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)
        print(done.stdout, done.stderr)
        return Ran(done.returncode, done.stdout, done.stderr)


@pytest.fixture
def headrace(tmp_path, db):
    return Headrace(tmp_path, db)
