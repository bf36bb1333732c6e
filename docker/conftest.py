"""Starts the built images the way Airbyte does, and reports their sizes. `make test-images` runs this folder."""

import json
import os
import subprocess
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from integration_tests.conftest import amplitude, clock, db, server, stripe  # noqa: F401
from integration_tests.harness import ROOT, TIMEOUT, Output

CONNECTORS = ["source-amplitude", "source-stripe", "destination-clickhouse"]
ENGINE = os.environ.get("CONTAINER_ENGINE", "buildah")
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def engine(*words):
    done = subprocess.run([ENGINE, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


class Image:
    def __init__(self, connector):
        self.connector, self.version = connector, VERSION
        self.name = f"headrace/{connector}:{VERSION}"

    @property
    def settings(self):
        described = json.loads(engine("inspect", "--type", "image", self.name))
        return described[0]["Config"] if ENGINE == "docker" else described["Docker"]["config"]

    def shell(self, script, *options, workdir="/"):
        """What the script prints, run as the image's own user. The fakes and ClickHouse are on the host's loopback."""
        options = ["--cap-drop", "ALL", *options]
        if ENGINE == "docker":
            run = ["run", "--rm", "--pull", "never", "--network", "host", "--entrypoint", "sh", "--workdir", workdir]
            return engine(*run, *options, self.name, "-c", script)
        container = engine("from", "--pull-never", self.name)
        try:
            return engine(
                "run", "--isolation", "chroot", "--workingdir", workdir, *options, container, "sh", "-c", script
            )
        finally:
            engine("rm", container)

    def run(self, command, *, stdin=b"", **files):
        """Each keyword becomes an option that names a file. A sync speaks through named pipes, the rest to files."""
        workdir = {"read": "/source", "write": "/dest"}.get(command, "/config")
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name, "volume")  # open to all, so kept inside a private folder
            folder.mkdir()
            script = f'eval "$AIRBYTE_ENTRYPOINT {command}'
            for option, value in files.items():
                (folder / f"{option}.json").write_text(json.dumps(value))
                script += f" --{option} {workdir}/{option}.json"
            script += '" <stdin >stdout 2>stderr; echo $? >exit-code'
            with (files_in if workdir == "/config" else pipes_in)(folder, stdin) as said:
                for path in [folder, *folder.iterdir()]:
                    path.chmod(0o777)  # for uid 1000
                self.shell(script, "--volume", f"{folder}:{workdir}", workdir=workdir)
            return Output(int((folder / "exit-code").read_text()), said["stdout"], said["stderr"].decode())


@contextmanager
def files_in(folder, stdin):
    said = {}
    (folder / "stdin").write_bytes(stdin)
    yield said
    said |= {name: (folder / name).read_bytes() for name in ("stdout", "stderr")}


@contextmanager
def pipes_in(folder, stdin):
    said = {}
    pipes = [folder / name for name in ("stdin", "stdout", "stderr")]
    for pipe in pipes:
        os.mkfifo(pipe)
    with ThreadPoolExecutor(len(pipes)) as threads:
        feeding = threads.submit(pipes[0].write_bytes, stdin)
        reading = {pipe.name: threads.submit(pipe.read_bytes) for pipe in pipes[1:]}
        try:
            yield said
        finally:
            # If the container never started, the threads still wait for the other end to open.
            for pipe, work in zip(pipes, [feeding, *reading.values()], strict=True):
                while not work.done():
                    os.close(os.open(pipe, os.O_RDWR))
                    with suppress(TimeoutError):
                        work.exception(timeout=0.1)
    said |= {name: work.result() for name, work in reading.items()}


@pytest.fixture(params=CONNECTORS)
def image(request):
    return Image(request.param)


@pytest.fixture
def images():
    return {connector: Image(connector) for connector in CONNECTORS}


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("image sizes, unpacked")
    for connector in CONNECTORS:
        name = Image(connector).name
        terminalreporter.line(f"{name:40}{engine('images', '--format', '{{.Size}}', name)}")
