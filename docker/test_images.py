"""The images keep Airbyte's contract, and carry rows from both vendors' fakes into a real ClickHouse."""

import json
from datetime import timedelta

from integration_tests import harness
from integration_tests.harness import configured

UNWANTED = r"""find /opt \( -iname 'chdb*' -o -name tests -o -name unit_tests -o -name secrets \) -print -prune
find /build /code /etc/pip.conf /run/secrets /home -type f -size +0 2>/dev/null; true"""

# Python says under -v where each module's code comes from: a quoted path for bytecode, a bare one for source.
LOADED = 'PYTHONVERBOSE=1 $AIRBYTE_ENTRYPOINT spec 2>&1 | sed -n "s/^# code object from //p"'


def test_airbyte_finds_its_entrypoint_and_labels(image):
    settings = image.settings
    environment = dict(variable.split("=", 1) for variable in settings["Env"])

    assert environment["AIRBYTE_ENTRYPOINT"] == f"/opt/headrace/bin/{image.connector}"
    assert settings["Entrypoint"] == [environment["AIRBYTE_ENTRYPOINT"]]
    assert settings["Labels"]["io.airbyte.name"] == f"headrace/{image.connector}"
    assert settings["Labels"]["io.airbyte.version"] == image.version
    assert [name for name in environment if name.startswith("PIP_")] == []


def test_the_user_is_1000_with_no_home_and_the_tools_of_airbytes_script(image):
    script = """set -e; echo $(id -u):$(id -g); sleep 0; kill -0 $$; mv "$(mktemp)" /tmp/moved
    for place in "$HOME" /opt/headrace; do if test -w "$place"; then echo "$place is writable"; fi; done"""

    assert image.shell(script) == "1000:1000"


def test_no_chdb_tests_or_secrets_are_inside(image):
    assert image.shell(UNWANTED) == ""


def test_no_module_is_compiled_at_the_start(image):
    loaded = image.shell(LOADED).splitlines()

    assert any(image.connector.replace("-", "_") in path for path in loaded)
    assert [path for path in loaded if not path.endswith(".pyc'")] == []


def test_spec_is_that_of_the_checkout(image):
    [spec] = image.run("spec").succeeded().of_type("SPEC", "spec")

    assert [spec] == harness.run(image.connector, "spec").of_type("SPEC", "spec")


def test_a_failure_reaches_the_platform_as_an_exit_code_and_a_trace(images, amplitude):
    catalog = harness.catalog_of("source-amplitude", ["events"])
    config = amplitude.config() | {"secret_key": "not-the-secret"}

    assert "`secret_key`" in images["source-amplitude"].run("read", config=config, catalog=catalog).failure()


def test_the_destination_checks_its_login(images, db):
    destination = images["destination-clickhouse"]

    assert destination.run("check", config=db.config).verdict() is None
    assert "`password`" in destination.run("check", config=db.config | {"password": "not-the-password"}).verdict()


def connect(source, config, names):
    """Check and discover, which give the catalog for these streams."""
    assert source.run("check", config=config).verdict() is None
    [catalog] = source.run("discover", config=config).succeeded().of_type("CATALOG", "catalog")
    streams = {stream["name"]: stream for stream in catalog["streams"]}
    assert streams == harness.discover(source.connector)
    return {"streams": [configured(streams[name]) for name in names]}


def sync(source, config, catalog, destination, db, **state):
    """Returns the state to save, which is what the destination echoed."""
    read = source.run("read", config=config, catalog=catalog, **state).succeeded()
    for number, checkpoint in enumerate(read.states, 1):
        checkpoint["id"] = number
    forwarded = "".join(
        json.dumps(message) + "\n" for message in read.messages if message["type"] in ("RECORD", "STATE")
    )

    written = destination.run("write", config=db.config, catalog=catalog, stdin=forwarded.encode()).succeeded()

    assert sorted(state["id"] for state in written.states) == [state["id"] for state in read.states] != []
    return written.saved_state


def test_amplitude_events_land_once_over_two_syncs(images, amplitude, clock, db):
    source, destination, config = images["source-amplitude"], images["destination-clickhouse"], amplitude.config()
    amplitude.upload(500, at=clock.now - timedelta(hours=30))  # more than a pipe holds
    catalog = connect(source, config, ["events"])
    state = sync(source, config, catalog, destination, db)

    amplitude.upload(7)
    clock.advance(days=3)
    db.query("SYSTEM STOP MERGES events")
    sync(source, config, catalog, destination, db, state=state)

    assert sorted(db.column("SELECT uuid FROM events")) == sorted(event["uuid"] for event in amplitude.events)


def test_stripe_changes_land_over_two_syncs(images, stripe, clock, db):
    source, destination, config = images["source-stripe"], images["destination-clickhouse"], stripe.config()
    kept, deleted = (stripe.create("customer", name=name)["id"] for name in ("Zoë 東京", "deleted"))
    charge = stripe.pay(kept, 1999)
    clock.advance(hours=1)
    catalog = connect(source, config, ["charges", "customers"])
    state = sync(source, config, catalog, destination, db)

    stripe.delete(deleted)
    stripe.refund(charge["id"], 500)
    clock.advance(hours=1)
    sync(source, config, catalog, destination, db, state=state)

    assert db.query("SELECT id, name FROM customers_current") == [(kept, "Zoë 東京")]
    assert db.query("SELECT amount, amount_refunded FROM charges_current") == [(1999, 500)]
