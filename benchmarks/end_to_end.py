"""Moves events from the Amplitude fake into the embedded ClickHouse with `headrace sync`, start-up counted."""

import argparse
import json
import sys
import tempfile
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import clickhouse_driver
import psutil

from benchmarks.data import START, Events
from headrace.embedded import HOST, USER, EmbeddedClickHouse
from integration_tests.fakes.amplitude import FakeAmplitude
from integration_tests.fakes.clock import Clock

NAMES = ("source_amplitude", "destination_clickhouse", "embedded_server", "bin/headrace")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    events = Events(parser.parse_args().events, days=10)
    with FakeAmplitude(Clock(events.end + timedelta(hours=3))) as fake, tempfile.TemporaryDirectory() as folder:
        events.serve(fake)
        config = fake.config() | {"start_date": START.date().isoformat()}
        source = {"connector": "source-amplitude", "config": config, "streams": ["events"]}
        Path(folder, "pipeline.yaml").write_text(json.dumps({"sources": {"amplitude": source}}))
        peaks, cpu, started = dict.fromkeys(NAMES, 0), dict.fromkeys(NAMES, 0.0), time.perf_counter()
        runner = psutil.Popen([Path(sys.executable).parent / "headrace", "sync", "pipeline.yaml"], cwd=folder)
        while runner.poll() is None:
            time.sleep(0.1)
            with suppress(psutil.NoSuchProcess, StopIteration):
                for process in (runner, *runner.children()):
                    name = next(name for name in NAMES if name in " ".join(process.cmdline()))
                    peaks[name] = max(peaks[name], process.memory_info().rss)
                    cpu[name] = max(cpu[name], sum(process.cpu_times()[:2]))
        seconds = time.perf_counter() - started
        with EmbeddedClickHouse(Path(folder, "headrace-data")) as server:
            password = server.connection()["password"]
            with clickhouse_driver.Client(HOST, port=server.port, user=USER, password=password) as client:
                [(landed,)] = client.execute("SELECT count() FROM amplitude.events_current")
    if runner.returncode or landed != events.count:
        sys.exit(f"{landed:,} of {events.count:,} events landed")
    print(f"{landed:,} events of {events.mean_bytes:,.0f} bytes in {seconds:.1f} s: {landed / seconds:,.0f} events/s")
    for name in NAMES:
        print(f"  {name:24} peak {peaks[name] / 1e6:5.0f} MB, CPU {cpu[name]:5.1f} s")


if __name__ == "__main__":
    main()
