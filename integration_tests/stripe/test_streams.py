"""Every stream's declaration, first sync and incremental syncs. One history serves them all."""

from datetime import UTC, datetime

import pytest

from integration_tests.fakes.clock import Clock
from integration_tests.fakes.stripe import FakeStripe, Quirks
from integration_tests.harness import catalog_of, discover, run
from integration_tests.stripe.truth import AIRBYTE_TABLES, TABLES, Replica, truth

QUIRKS = {
    "usual": Quirks(),
    "contrary": Quirks(
        late_created_filters="ignored",
        inactive_hidden_by_default=False,
        payment_methods_listed_without_customer=True,
        deleted_objects_listed=True,
        events_duplicated=True,
        refund_events_on_old_versions=True,
    ),
}
# Nothing announces a new one of these, so it may wait for the daily listing.
FOUND_DAILY = {"accounts"}


def add_one_to_each(stripe):
    """Returns the new objects."""

    def create(kind, parent_kind):
        if parent_kind == "account" and kind != "person":
            return stripe.create(kind, parent=stripe.account_id)
        grandparent_kind = "subscription" if parent_kind == "subscription_item" else None
        parent = create(parent_kind, grandparent_kind)["id"] if parent_kind else None
        return stripe.create(kind, parent=parent, **({"amount": 100} if kind == "refund" else {}))

    return [create(table.kind, table.parent) for table in TABLES.values() if table.kind != "event"]


@pytest.fixture(scope="module", params=QUIRKS)
def history(request):
    """For each sync and stream: the replica's rows, and Stripe's."""
    with FakeStripe(Clock(datetime(2025, 3, 10, tzinfo=UTC)), QUIRKS[request.param]) as stripe:

        def read(*streams, state):
            config, catalog = stripe.config() | {"call_rate_limit": 10_000}, catalog_of("source-stripe", streams)
            return run("source-stripe", "read", config=config, catalog=catalog, state=state)

        def sync(**wait):
            replica.sync(**wait)
            return {stream: (replica.live(stream), truth(stripe, stream)) for stream in TABLES}

        replica, old = Replica(stripe, read, TABLES), add_one_to_each(stripe)
        first = sync(hours=1)
        add_one_to_each(stripe)
        after_additions = sync(hours=1)
        for found in old:
            if "metadata" in found and found["object"] != "credit_note_line_item":
                stripe.update(found["id"], metadata={"edited": "yes"})
        return {"first": first, "additions": after_additions, "edits": sync(days=3)}


def test_the_catalog_has_airbytes_streams_and_eight_more():
    assert (len(AIRBYTE_TABLES), len(TABLES)) == (47, 55)
    assert discover("source-stripe").keys() == TABLES.keys()


@pytest.mark.parametrize("stream", TABLES)
def test_key_cursor_and_added_columns(stream):
    declared, table = discover("source-stripe")[stream], TABLES[stream]

    assert declared["source_defined_primary_key"] == [["id"]]
    assert (declared.get("default_cursor_field") or [None]) == [table.cursor]
    assert ("incremental" in declared["supported_sync_modes"]) == bool(table.cursor)
    assert {*table.added, table.cursor or "id"} <= declared["json_schema"]["properties"].keys()


@pytest.mark.parametrize("stream", TABLES)
def test_the_first_sync_equals_stripe(history, stream):
    rows, expected = history["first"][stream]

    assert rows == expected != {}


@pytest.mark.parametrize("stream", sorted(TABLES.keys() - FOUND_DAILY))
def test_the_next_sync_brings_new_objects(history, stream):
    rows, expected = history["additions"][stream]

    assert rows == expected != history["first"][stream][1]


@pytest.mark.parametrize("stream", TABLES)
def test_a_later_sync_brings_edits(history, stream):
    rows, expected = history["edits"][stream]

    assert rows == expected != history["first"][stream][1]
