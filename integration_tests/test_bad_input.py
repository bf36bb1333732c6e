"""Whatever is wrong, a connector says it once, clearly, and exits with 1. `check` reports FAILED instead."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from integration_tests.harness import ROOT, configured, run, stream_state

STREAMS = {"source-amplitude": "events", "source-stripe": "charges", "destination-clickhouse": "things"}
SOURCES = ["source-amplitude", "source-stripe"]
RECORD_AND_STATE = (
    b'{"type":"RECORD","record":{"stream":"things","emitted_at":1,"data":{}}}\n'
    + json.dumps({"type": "STATE", "state": stream_state("things", {"n": 1})}).encode()
)


@pytest.fixture
def configs(amplitude, stripe, db):
    return dict(zip(STREAMS, (amplitude.config(), stripe.config(), db.config), strict=True))


@pytest.fixture
def attempt(configs):
    """A read or a write, with sound files except for those given."""

    def attempt(connector, **files):
        stream = {"name": STREAMS[connector], "json_schema": {}, "supported_sync_modes": ["incremental"]}
        sound = {"config": configs[connector], "catalog": {"streams": [configured(stream, "incremental", "append")]}}
        return run(connector, "read" if connector in SOURCES else "write", stdin=RECORD_AND_STATE, **sound | files)

    return attempt


@pytest.mark.parametrize("connector", STREAMS)
def test_main_py_runs_from_the_connectors_folder(connector):
    output = subprocess.check_output([sys.executable, "main.py", "spec"], cwd=ROOT / connector)

    assert json.loads(output)["spec"]["connectionSpecification"]["type"] == "object"


@pytest.mark.parametrize("connector", STREAMS)
def test_check_passes_on_sound_settings(connector, configs):
    assert run(connector, "check", config=configs[connector]).verdict() is None


@pytest.mark.parametrize(
    ("connector", "role", "content", "expected"),
    [
        ("source-amplitude", "config", Path("absent.json"), "absent.json cannot be read: No such file"),
        ("source-amplitude", "config", {"api_key": "0123abcd"}, "`secret_key` is missing"),
        ("source-amplitude", "state", b"[{", "is not valid JSON"),
        ("source-amplitude", "state", [stream_state("events", {"server_upload_time": "soon"})], "state of `events`"),
        ("source-stripe", "config", b'{"client_secret": "sk_test_hidden",}', "(line 1, column"),
        ("source-stripe", "catalog", Path("absent.json"), "Check the --catalog path"),
        ("source-stripe", "state", Path("absent.json"), "Check the --state path"),
        ("source-stripe", "state", {"charges": {"updated": 1}}, "list of STREAM states"),
        ("destination-clickhouse", "config", [], "one object of settings"),
        ("destination-clickhouse", "catalog", b"", "is not valid JSON"),
        ("destination-clickhouse", "catalog", {"streams": [{"name": "things"}]}, "configured catalog"),
    ],
)
def test_a_bad_file_is_named(connector, role, content, expected, attempt):
    output = attempt(connector, **{role: content})

    assert expected in output.failure("config_error")
    assert b"sk_test_hidden" not in output.stdout
    assert output.states == []


@pytest.mark.parametrize("connector", STREAMS)
def test_check_reports_a_bad_file(connector):
    assert "is not valid JSON" in run(connector, "check", config=b"{").verdict()


@pytest.mark.parametrize(
    ("connector", "secret"),
    [("source-amplitude", "secret_key"), ("source-stripe", "client_secret"), ("destination-clickhouse", "password")],
)
def test_wrong_credentials(connector, secret, configs, attempt):
    config = configs[connector] | {secret: "sk_test_not_the_one"}

    output = attempt(connector, config=config)

    assert f"`{secret}`" in output.failure("config_error")
    assert f"`{secret}`" in run(connector, "check", config=config).verdict()
    assert b"not_the_one" not in output.stdout
    assert output.states == []


@pytest.fixture
def port():
    """Nothing listens on it, and no other test's server can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize("connector", STREAMS)
def test_an_unreachable_server(connector, configs, attempt, port):
    config = configs[connector] | {"port": port, "api_url": f"http://127.0.0.1:{port}"}

    output = attempt(connector, config=config)

    assert f"127.0.0.1:{port} cannot be reached" in output.failure("transient_error")
    assert "cannot be reached" in run(connector, "check", config=config).verdict()
    assert output.states == []
