"""Runs the real executables, and reads what they said."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

from jsonschema import Draft7Validator

from integration_tests import warm

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
TIMEOUT = 240


@dataclass
class Output:
    code: int
    stdout: bytes
    stderr: str

    @cached_property
    def messages(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    def of_type(self, kind, body):
        return [message[body] for message in self.messages if message["type"] == kind]

    def records(self, stream=None):
        return [record["data"] for record in self.of_type("RECORD", "record") if stream in (None, record["stream"])]

    @property
    def states(self):
        return self.of_type("STATE", "state")

    @property
    def saved_state(self):
        """What a platform would hand to the next sync: the last state of each stream."""
        return list({state["stream"]["stream_descriptor"]["name"]: state for state in self.states}.values())

    def state(self, stream):
        [state] = [s["stream"] for s in self.saved_state if s["stream"]["stream_descriptor"]["name"] == stream]
        return state["stream_state"]

    @property
    def errors(self):
        return [trace["error"] for trace in self.of_type("TRACE", "trace") if trace["type"] == "ERROR"]

    @property
    def statuses(self):
        return [trace["stream_status"] for trace in self.of_type("TRACE", "trace") if trace["type"] == "STREAM_STATUS"]

    @property
    def endings(self):
        return {status["stream_descriptor"]["name"]: status["status"] for status in self.statuses}

    @property
    def logs(self):
        return "\n".join(log["message"] for log in self.of_type("LOG", "log"))

    def succeeded(self):
        assert (self.code, self.errors, self.stderr) == (0, [], "")
        return self

    def failure(self, failure_type=None):
        """The one message of a run that failed as it should."""
        assert (self.code, len(self.errors), self.stderr) == (1, 1, ""), self.errors
        assert "Traceback" not in self.logs and "stack_trace" not in self.errors[0], self.errors
        assert failure_type in (None, self.errors[0]["failure_type"])
        return self.errors[0]["message"]

    def verdict(self):
        """What `check` reported: None for success, or else its message."""
        self.succeeded()
        [status] = self.of_type("CONNECTION_STATUS", "connectionStatus")
        assert status["status"] == ("FAILED" if "message" in status else "SUCCEEDED")
        return status.get("message")


@contextmanager
def command_line(program, command, **files):
    """Each keyword becomes an option that names a file. Bytes are written as they are, and a Path is passed on."""
    with tempfile.TemporaryDirectory() as folder:
        words = [BIN / program, command]
        for name, value in files.items():
            path = value if isinstance(value, Path) else Path(folder, f"{name}.json")
            if path is not value:
                path.write_bytes(value if isinstance(value, bytes) else json.dumps(value).encode())
            words += [] if value is None else [f"--{name}", path]
        yield words


def run(program, command, *, stdin=b"", env=None, **files):
    """`program` is the name of one of our commands, or the path of any executable."""
    with command_line(program, command, **files) as words:
        execute = warm.run if isinstance(program, str) else partial(subprocess.run, capture_output=True)
        done = execute(words, input=stdin, timeout=TIMEOUT, env=os.environ | (env or {}))
    return Output(done.returncode, done.stdout, done.stderr.decode())


@contextmanager
def running(program, command, *, env=None, **files):
    """The process, with its input and output as pipes. It is killed at the end."""
    pipe = subprocess.PIPE
    with (
        command_line(program, command, **files) as words,
        subprocess.Popen(words, stdin=pipe, stdout=pipe, env=os.environ | (env or {})) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def headrace(*words, cwd, env=None, program=BIN / "headrace"):
    environment = os.environ | (env or {})
    return subprocess.run([program, *words], cwd=cwd, env=environment, capture_output=True, text=True, timeout=TIMEOUT)


def configured(stream, sync_mode="incremental", destination_sync_mode="append_dedup"):
    """A catalog entry for a stream as discovered."""
    return {
        "stream": stream,
        "sync_mode": sync_mode if sync_mode in stream["supported_sync_modes"] else "full_refresh",
        "destination_sync_mode": destination_sync_mode,
        "primary_key": stream.get("source_defined_primary_key"),
        "cursor_field": stream.get("default_cursor_field"),
    }


def stream_state(name, blob):
    return {"type": "STREAM", "stream": {"stream_descriptor": {"name": name}, "stream_state": blob}}


@cache
def _discovered(program):
    config = {"api_key": "unused-key", "secret_key": "unused-key", "client_secret": "unused-key"}
    [catalog] = run(program, "discover", config=config).succeeded().of_type("CATALOG", "catalog")
    return json.dumps({stream["name"]: stream for stream in catalog["streams"]})


def discover(program):
    """One of our sources' streams, by name."""
    return json.loads(_discovered(program))


def catalog_of(program, names, *modes):
    streams = discover(program)
    return {"streams": [configured(streams[name], *modes) for name in names]}


def assert_valid(output, program):
    """Every record matches its schema, and has no field that the platform would strip."""
    validators = {name: Draft7Validator(stream["json_schema"]) for name, stream in discover(program).items()}
    for record in output.of_type("RECORD", "record"):
        validators[record["stream"]].validate(record["data"])
        assert record["data"].keys() <= validators[record["stream"]].schema["properties"].keys()
