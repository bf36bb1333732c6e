"""The fake of Stripe announces changes and moves money as Stripe does."""

from collections.abc import Iterator

import pytest

from integration_tests.fakes.clock import Clock
from integration_tests.fakes.stripe import FakeStripe
from integration_tests.fakes.stripe.resources import BY_KIND
from integration_tests.fakes.stripe.spec import Json
from integration_tests.fakes.stripe_calls import NOW, START, fired, ids, last_payload, make, read, refusal


@pytest.fixture
def fake() -> Iterator[FakeStripe]:
    with FakeStripe(Clock(START)) as fake:
        fake.quirks.events_shuffled_within_second = False
        yield fake


@pytest.mark.parametrize(
    ("kind", "change", "types"),
    [
        ("customer", {"name": "customer-17"}, "customer.created customer.updated"),
        ("customer", {"name": None}, "customer.created"),
        ("charge", {"description": "x"}, "charge.succeeded charge.updated"),
        ("charge", {"receipt_number": "1"}, "charge.succeeded"),
        ("refund", {"metadata": {"a": "b"}}, "charge.refunded charge.refund.updated"),
        ("invoice", {"status": "void"}, "invoice.created invoice.updated invoice.voided"),
        ("invoiceitem", {"amount": 5}, "invoiceitem.created"),
        ("line_item", {"amount": 5}, "invoice.updated invoice.updated"),
        ("payment_intent", {"description": "x"}, "payment_intent.created"),
        ("payment_method", {"customer": None}, "payment_method.attached payment_method.detached"),
        ("checkout.session", {"status": "complete"}, "checkout.session.completed"),
        ("transfer_reversal", {"metadata": {"a": "b"}}, "transfer.reversed"),
        ("balance_transaction", {"description": "x"}, ""),
    ],
)
def test_creation_and_update_fire_what_stripe_fires(fake: FakeStripe, kind: str, change: Json, types: str) -> None:
    fake.update(make(fake, kind), **change)
    assert fired(fake) == types.split()


def test_a_removed_item_shows_only_in_its_parents_previous_attributes(fake: FakeStripe) -> None:
    fake.delete(item := make(fake, "subscription_item"))
    event = fake.all("event")[-1]
    assert (event["type"], event["data"]["object"]["items"]["data"]) == ("customer.subscription.updated", [])
    assert [old["id"] for old in event["data"]["previous_attributes"]["items"]["data"]] == [item]
    assert refusal(fake, f"subscription_items/{item}")[0] == 404


def test_payloads_are_frozen_and_nothing_is_shared_with_the_test(fake: FakeStripe) -> None:
    metadata = {"tier": "free"}
    customer = fake.create("customer", metadata=metadata)
    metadata["tier"] = customer["metadata"]["tier"] = "edited"
    fake.update(customer["id"], event=None, metadata={"tier": "paid"})
    assert last_payload(fake)["metadata"] == {"tier": "free"}


def test_payloads_have_the_default_version_and_retrieves_the_pinned_one(fake: FakeStripe) -> None:
    fake.default_version = "2025-03-31.basil"
    invoice = make(fake, "invoice", charge="ch_1", subscription="sub_1")
    make(fake, "line_item", parent=invoice, price=(price := make(fake, "price")))
    payload = last_payload(fake)
    assert not {"charge", "subscription"} & payload.keys()
    assert payload["parent"]["subscription_details"] == {"subscription": "sub_1"}
    assert payload["lines"]["data"][0]["pricing"]["price_details"]["price"] == price
    assert read(fake, f"invoices/{invoice}")["charge"] == "ch_1"
    make(fake, "refund")
    assert fired(fake)[-2:] == ["refund.created", "charge.refunded"]


@pytest.mark.parametrize("version", ["2019-02-19", "2026-12-16.endive"])
def test_every_kind_can_be_announced_in_other_versions(fake: FakeStripe, version: str) -> None:
    fake.default_version = version
    for kind in BY_KIND.keys() - {"event"}:
        make(fake, kind)
    assert {event["api_version"] for event in fake.all("event")} == {version}


def test_events_are_filtered_by_type_and_kept_for_thirty_days(fake: FakeStripe) -> None:
    make(fake, "customer")
    make(fake, "coupon")
    first, second = (event["id"] for event in fake.all("event"))
    fake.clock.advance(days=30)
    assert ids(fake, "events?type=customer.*") == [first]
    assert ids(fake, "events?types[]=coupon.created&types[]=customer.*&types[]=invoiceitem.updated") == [second]
    fake.clock.advance(seconds=1)
    assert ids(fake, "events") == []
    assert "aged out" in refusal(fake, f"events?ending_before={first}")[2]


def test_order_within_a_second_is_stable_but_not_true(fake: FakeStripe) -> None:
    fake.quirks.events_shuffled_within_second = True
    for _ in range(10):
        make(fake, "customer")
    true_order, listed = [event["id"] for event in reversed(fake.all("event"))], ids(fake, "events")
    assert listed != true_order and sorted(listed) == sorted(true_order)
    assert ids(fake, f"events?starting_after={listed[4]}") == listed[5:]


def test_late_objects_and_events_appear_behind_the_present(fake: FakeStripe) -> None:
    fake.pay(None, 100, visible_after=5)
    paths = [f"{path}?created={NOW}" for path in ("charges", "balance_transactions", "events")]
    assert [len(ids(fake, path)) for path in paths] == [0, 0, 0]
    fake.clock.advance(seconds=5)
    assert [len(ids(fake, path)) for path in paths] == [1, 1, 1]


def test_a_retrieve_can_lag_behind_its_event(fake: FakeStripe) -> None:
    fake.quirks.stale_retrieve_seconds = 2
    fake.update(customer := make(fake, "customer", name="old"), name="new")
    assert read(fake, f"customers/{customer}")["name"] == "old"
    fake.clock.advance(seconds=2)
    assert read(fake, f"customers/{customer}")["name"] == "new"


def test_money_moves_from_charge_to_payout(fake: FakeStripe) -> None:
    charge = fake.pay(make(fake, "customer", event=None), 1000)
    refund = fake.refund(charge["id"], 400)
    assert "refunds" not in read(fake, f"charges/{charge['id']}")
    [listed] = read(fake, "charges?expand[]=data.refunds&expand[]=data.balance_transaction")["data"]
    assert (listed["amount_refunded"], listed["refunded"], listed["refunds"]["data"]) == (
        400,
        False,
        [refund],
    )
    assert [listed["balance_transaction"][name] for name in ("fee", "net", "status")] == [59, 941, "pending"]
    fake.clock.advance(days=2)
    assert read(fake, "balance")["available"] == [{"amount": 541, "currency": "usd"}]
    assert fired(fake) == ["charge.succeeded", "charge.refunded"]

    payout = fake.pay_out(reconciliation_status="in_progress")["id"]
    assert ids(fake, f"balance_transactions?payout={payout}") == []
    fake.update(payout, reconciliation_status="completed")
    assert [item["net"] for item in read(fake, f"balance_transactions?payout={payout}")["data"]] == [
        -541,
        -400,
        941,
    ]
    manual = make(fake, "payout", automatic=False)
    assert "not manual" in refusal(fake, f"balance_transactions?payout={manual}")[2]
