"""Runs commands, and measures their time, processor time and peak memory."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
_SAMPLE_SECONDS = 0.1


@dataclass
class Run:
    seconds: float = 0
    peak_mb: dict[str, float] = field(default_factory=dict)  # by process
    cpu_seconds: dict[str, float] = field(default_factory=dict)


def measure(command: Sequence[object], names: Sequence[str], **options) -> Run:
    """Start-up is counted. Each of `names` stands for the processes whose command line holds it."""
    run, started = Run(0, dict.fromkeys(names, 0), dict.fromkeys(names, 0)), time.perf_counter()
    root = psutil.Popen(list(map(str, command)), **options)
    while True:
        with suppress(psutil.TimeoutExpired):
            code = root.wait(_SAMPLE_SECONDS)
            break
        with suppress(psutil.NoSuchProcess):
            for process in (root, *root.children()):
                words = " ".join(process.cmdline())
                for name in (name for name in names if name in words):
                    run.peak_mb[name] = max(run.peak_mb[name], process.memory_info().rss / 1e6)
                    run.cpu_seconds[name] = max(run.cpu_seconds[name], sum(process.cpu_times()[:2]))
    run.seconds = time.perf_counter() - started
    if code:
        raise subprocess.CalledProcessError(code, command)
    return run


def median_run(attempt: Callable[[], Run], runs: int) -> Run:
    """The run of median time, with the highest memory of any."""
    done = [attempt() for _ in range(runs)]
    middle = statistics.median_high(run.seconds for run in done)
    chosen = next(run for run in done if run.seconds == middle)
    chosen.peak_mb = {name: max(run.peak_mb[name] for run in done) for name in chosen.peak_mb}
    return chosen


def options(folder: Path, **files: object) -> list[object]:
    """Write each value as JSON, and return the options that name those files."""
    words: list[object] = []
    for name, value in files.items():
        (folder / f"{name}.json").write_text(json.dumps(value))
        words += [f"--{name}", folder / f"{name}.json"]
    return words


def count_records(path: Path) -> int:
    with path.open("rb") as file:
        return sum(b'"RECORD"' in line[:20] for line in file)


def require(actual: int, expected: int, what: str) -> None:
    """A run that lost rows has no time worth reporting."""
    if actual != expected:
        sys.exit(f"{what}: {actual:,} rows, where {expected:,} were expected")
