"""The fake of Stripe keeps Stripe's promises and makes Stripe's refusals."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

import pytest
import requests

from integration_tests.fakes.clock import Clock
from integration_tests.fakes.server import Handler, Request, Response
from integration_tests.fakes.stripe import FakeStripe, lock_timeout, spec
from integration_tests.fakes.stripe.declarations import Resource
from integration_tests.fakes.stripe.resources import BY_KIND, RESOURCES
from integration_tests.fakes.stripe.spec import Json

START = datetime(2026, 3, 1, tzinfo=UTC)
NOW = int(START.timestamp())


@pytest.fixture
def fake() -> Iterator[FakeStripe]:
    with FakeStripe(Clock(START)) as fake:
        fake.quirks.events_shuffled_within_second = False
        yield fake


def get(fake: FakeStripe, path: str, key: str = "", account: str | None = None) -> requests.Response:
    headers = {"Authorization": f"Bearer {key or fake.key}", "Stripe-Version": "2022-11-15"}
    if account is not None:
        headers["Stripe-Account"] = account
    return requests.get(f"{fake.url}/v1/{path}", headers=headers, timeout=5)


def read(fake: FakeStripe, path: str, **options: str) -> Json:
    response = get(fake, path, **options)
    assert response.status_code == 200, response.text
    return response.json()


def ids(fake: FakeStripe, path: str, **options: str) -> list[str]:
    return [item["id"] for item in read(fake, path, **options)["data"]]


def refusal(fake: FakeStripe, path: str, **options: str) -> tuple[int, str | None, str]:
    response = get(fake, path, **options)
    error = response.json()["error"]
    return response.status_code, error.get("code"), error["message"]


def make(fake: FakeStripe, kind: str, **fields: Any) -> str:
    """Create an object, silently giving it a parent if its kind can have one."""
    if (parent := BY_KIND[kind][0].parent) and "parent" not in fields:
        fields["parent"] = make(fake, parent.kind, event=None)
    return fake.create(kind, **fields)["id"]


def fired(fake: FakeStripe) -> list[str]:
    return [event["type"] for event in fake.all("event")]


def last_payload(fake: FakeStripe) -> Json:
    return read(fake, "events?limit=1")["data"][0]["data"]["object"]


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda resource: resource.kind)
def test_every_resource_is_served_where_the_specification_says(fake: FakeStripe, resource: Resource) -> None:
    fake.quirks.payment_methods_listed_without_customer = True
    parent = resource.parent and make(fake, resource.parent.kind)
    id = make(fake, resource.kind, parent=parent)
    truth = fake.get(id)
    assert truth["object"] == resource.kind
    assert {*truth, *resource.embeds, *resource.on_request} <= spec.FIELDS[resource.kind]
    assert truth in fake.all(resource.kind)
    for template in resource.lists:
        assert truth in read(fake, template.format(parent))["data"]
        if (single := template.partition("?")[0] + "/{}") in spec.ENDPOINTS:
            assert read(fake, single.format(*[parent, id][-single.count("{}") :])) == truth


def test_every_declared_event_is_one_of_stripes() -> None:
    for resource in RESOURCES:
        events, kinds = resource.events, {resource.kind, resource.parent and resource.parent.kind}
        by_state = [type for when in events.when for type in when.types]
        for type in (*events.created, *events.updated, *events.deleted, *by_state):
            assert kinds & set(spec.EVENT_OBJECTS[type]), type


def test_ids_repeat_between_runs_and_do_not_sort_by_time() -> None:
    first, second = ([make(fake, "customer") for _ in range(9)] for fake in map(FakeStripe, [Clock(START)] * 2))
    assert first == second != sorted(first)


def test_lists_page_from_the_newest_in_both_directions(fake: FakeStripe) -> None:
    c, a, d, b = (make(fake, "customer", created=NOW - age) for age in (1, 3, 0, 2))
    assert ids(fake, "customers") == [d, c, b, a]
    assert ids(fake, f"customers?limit=2&starting_after={d}") == [c, b]
    assert ids(fake, f"customers?limit=2&ending_before={a}") == [c, b]
    assert [read(fake, f"customers?limit={limit}")["has_more"] for limit in (3, 4)] == [True, False]
    assert ids(fake, f"customers?created[gt]={NOW - 3}&created[lte]={NOW - 1}") == [c, b]
    assert ids(fake, f"customers?created[gte]={NOW - 3}&created[lt]={NOW - 1}") == [b, a]
    assert ids(fake, f"customers?created={NOW - 2}") == [b]


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        ("nothing", 404, None),
        ("customers/cus_none", 404, "resource_missing"),
        ("customers/cus_none/tax_ids", 404, "resource_missing"),
        ("customers?starting_after=cus_none", 400, "resource_missing"),
        ("customers?limit=0", 400, "parameter_invalid_integer"),
        ("customers?limit=101", 400, "parameter_invalid_integer"),
        ("customers?created[gte]=1.5", 400, "parameter_invalid_integer"),
        ("customers?created[since]=1", 400, "parameter_unknown"),
        ("customers?updated[gte]=1", 400, "parameter_unknown"),
        ("customers?starting_after=", 400, "parameter_invalid_empty"),
        ("customers?starting_after=a&ending_before=b", 400, "parameters_exclusive"),
        ("quotes?created[gte]=1", 400, "parameter_unknown"),
        ("credit_notes?created[gte]=1", 400, "parameter_unknown"),
        ("prices?active=yes", 400, None),
        ("subscriptions?status=any", 400, None),
        ("subscription_items", 400, "parameter_missing"),
        ("setup_attempts", 400, "parameter_missing"),
        ("events?type=a&types[]=b", 400, "parameters_exclusive"),
        ("events?" + "types[]=a&" * 21, 400, None),
        ("charges?expand=data.refunds", 400, None),
        ("charges?expand[]=refunds", 400, None),
        ("charges?expand[]=total_count", 400, None),
        ("charges?expand[]=data.amount", 400, None),
        ("charges/ch_none?expand[]=data.refunds", 400, None),
        ("charges?expand[]=data.invoice.charge.invoice.charge", 400, "property_expansion_max_depth"),
        ("events?expand[]=data.data.object", 400, None),
        ("terminal/readers", 501, None),
    ],
)
def test_bad_requests_are_refused(fake: FakeStripe, path: str, status: int, code: str | None) -> None:
    assert refusal(fake, path)[:2] == (status, code)


@pytest.mark.parametrize(("setting", "count"), [("ignored", 1), ("honoured", 0)])
def test_late_created_filters_follow_their_quirk(fake: FakeStripe, setting: Any, count: int) -> None:
    fake.quirks.late_created_filters = setting
    make(fake, "credit_note")
    assert len(ids(fake, f"credit_notes?created[gt]={NOW}")) == count


@pytest.mark.parametrize(
    ("kind", "fields", "path", "remedy"),
    [
        ("subscription", {"status": "canceled"}, "subscriptions", "status=all"),
        ("price", {"active": False}, "prices", "active=false"),
        ("product", {"active": False}, "products", "active=false"),
        ("customer", {"test_clock": "clock_1"}, "customers", "test_clock=clock_1"),
        ("price", {"inline": True}, "prices?active=false", None),
        ("review", {"open": False}, "reviews", None),
        ("payment_method", {}, "payment_methods", None),
    ],
)
def test_defaults_hide_objects(fake: FakeStripe, kind: str, fields: Json, path: str, remedy: str | None) -> None:
    id = make(fake, kind, **fields)
    assert ids(fake, path) == []
    assert read(fake, f"{path.partition('?')[0]}/{id}")["id"] == id
    assert remedy is None or ids(fake, f"{path}?{remedy}") == [id]


def test_a_cursor_that_left_the_list_is_refused(fake: FakeStripe) -> None:
    subscription, line = make(fake, "subscription"), make(fake, "line_item")
    fake.delete(subscription)
    fake.delete(line)
    assert refusal(fake, f"subscriptions?starting_after={subscription}")[1] == "resource_missing"
    assert ids(fake, f"subscriptions?status=all&starting_after={subscription}") == []
    status, _, message = refusal(fake, f"invoices/{fake.parent_of(line)}/lines?starting_after={line}")
    assert (status, message) == (400, f"No such invoice item: '{line}'")


def test_embedded_lists_are_cut_at_ten(fake: FakeStripe) -> None:
    invoice = make(fake, "invoice")
    lines = [make(fake, "line_item", parent=invoice) for _ in range(11)]
    for page in read(fake, f"invoices/{invoice}")["lines"], last_payload(fake)["lines"]:
        assert ([line["id"] for line in page["data"]], page["has_more"]) == (lines[:10], True)
    assert ids(fake, f"invoices/{invoice}/lines?starting_after={lines[9]}") == lines[10:]


def test_expansion_reaches_through_lists_and_nested_objects(fake: FakeStripe) -> None:
    rate, product = make(fake, "tax_rate"), make(fake, "product")
    price = make(fake, "price", product=product, tiers=[{"up_to": 5}])
    invoice = make(fake, "invoice", total_tax_amounts=[{"tax_rate": rate}])
    make(fake, "line_item", parent=invoice, price=price, tax_rates=[rate])
    [listed] = read(fake, "invoices?expand[]=data.total_tax_amounts.tax_rate")["data"]
    assert listed["total_tax_amounts"] == [{"tax_rate": fake.get(rate)}]
    assert listed["lines"]["data"][0]["tax_rates"] == [fake.get(rate)]
    assert "tiers" not in listed["lines"]["data"][0]["price"]
    expanded = read(fake, f"invoices/{invoice}?expand[0]=lines.data.price.product&expand[1]=lines.data.price.tiers")
    assert expanded["lines"]["data"][0]["price"] == fake.get(price, ["product", "tiers"])
    assert fake.get(price, ["product"])["product"] == fake.get(product)


def test_deleting_a_customer_leaves_a_stub_and_ends_what_it_owned(fake: FakeStripe) -> None:
    customer = make(fake, "customer", event=None)
    card, subscription = (make(fake, kind, parent=customer, event=None) for kind in ("card", "subscription"))
    fake.delete(customer)
    assert read(fake, f"customers/{customer}") == {"id": customer, "object": "customer", "deleted": True}
    assert ids(fake, "customers") == fake.all("card") == []
    assert [gone["id"] for gone in fake.deleted("card")] == [card]
    assert fake.get(subscription)["status"] == "canceled"
    assert fired(fake) == ["customer.deleted", "customer.subscription.deleted"]


def test_other_deleted_objects_are_missing(fake: FakeStripe) -> None:
    fake.delete(coupon := make(fake, "coupon", name="spring"))
    assert refusal(fake, f"coupons/{coupon}") == (404, "resource_missing", f"No such coupon: '{coupon}'")
    assert last_payload(fake)["name"] == "spring"


def test_impossible_changes_are_refused(fake: FakeStripe) -> None:
    charge = fake.pay(None, 100)["id"]
    for change, complaint in [
        (lambda: fake.delete(charge), "cannot delete"),
        (lambda: fake.delete(make(fake, "invoice", status="paid")), "only draft"),
        (lambda: fake.refund(charge, 101), "100 is left"),
        (lambda: fake.create("line_item", parent=charge), "parent of a line_item"),
        (lambda: fake.emit("invoiceitem.updated", make(fake, "invoiceitem")), "no event"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            change()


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


def test_keys_are_checked_and_never_echoed_whole(fake: FakeStripe) -> None:
    assert refusal(fake, "charges", key="sk_test_wrong1234") == (
        401,
        None,
        "Invalid API Key provided: sk_test_*****1234",
    )
    unpinned = requests.get(f"{fake.url}/v1/charges", auth=(fake.key, ""), timeout=5)
    assert unpinned.status_code == 400 and "Stripe-Version" in unpinned.text
    assert unpinned.headers["Request-Id"].startswith("req_")
    fake.expire_key(fake.key)
    assert refusal(fake, "charges")[:2] == (401, "api_key_expired")


def test_a_restricted_key_reads_only_what_it_may(fake: FakeStripe) -> None:
    key, note = fake.restricted_key(deny=["credit_note", "account"]), make(fake, "credit_note")
    status, _, message = refusal(fake, f"credit_notes/{note}/lines", key=key)
    assert status == 403 and "'rak_credit_note_read'" in message and key not in message
    assert "rak_accounts_kyc_basic_read" in refusal(fake, "account", key=key)[2]
    assert len(ids(fake, "events", key=key)) == 1
    fake.quirks.permission_message, fake.quirks.events_need_object_permission = "label", True
    assert "('credit_note_read')" in refusal(fake, "credit_notes", key=key)[2]
    assert ids(fake, "events", key=key) == []


def test_stripe_account_selects_a_connected_account(fake: FakeStripe) -> None:
    assert read(fake, "account", account=fake.account_id)["id"] == fake.account_id
    assert refusal(fake, "charges", account="")[0] == 400
    assert "Only Stripe Connect platforms" in refusal(fake, "charges", account="acct_other")[2]
    shop = fake.connect()
    charge = shop.pay(None, 100)
    assert ids(fake, "accounts") == [shop.account_id]
    assert ids(fake, "charges", account=shop.account_id) == ids(fake, "charges", key=shop.key) == [charge["id"]]
    assert ids(fake, "charges") == ids(fake, "events") == []
    assert refusal(fake, "charges", account="acct_other")[:2] == (403, "account_invalid")
    assert "your platform's connected" in refusal(fake, "charges", key=shop.key, account=shop.account_id)[2]


def test_issuing_can_be_off(fake: FakeStripe) -> None:
    fake.issuing_enabled = False
    assert refusal(fake, "issuing/cards") == (400, None, "Your account is not set up to use Issuing.")


def test_only_a_rate_limit_gives_a_reason(fake: FakeStripe) -> None:
    fake.limits.endpoint_rate = 0.01
    responses = [get(fake, path) for path in ("customers/a", "customers/b", "charges")]
    assert [response.status_code for response in responses] == [404, 429, 200]
    assert responses[1].headers["Stripe-Rate-Limited-Reason"] == "endpoint-rate"
    fake.intercept = lambda request, handle: lock_timeout()
    busy = get(fake, "charges")
    assert (busy.status_code, busy.json()["error"]["code"]) == (429, "lock_timeout")
    assert "Stripe-Rate-Limited-Reason" not in busy.headers


def test_slow_requests_overlap_up_to_the_concurrency_limit(fake: FakeStripe) -> None:
    fake.latency, fake.limits.concurrency = 0.5, 2
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(lambda _: get(fake, "charges").status_code, range(3))) == [200, 200, 429]
    assert (fake.limits.peak_in_flight, fake.limits.refused) == (2, {"global-concurrency": 1})


def test_data_can_change_inside_concurrent_requests(fake: FakeStripe) -> None:
    def pay_first(request: Request, handle: Handler) -> Response:
        fake.pay(None, 100)
        return handle(request)

    fake.intercept = pay_first
    with ThreadPoolExecutor(8) as pool:
        pages = list(pool.map(lambda _: read(fake, "charges?limit=100")["data"], range(40)))
    assert max(map(len, pages)) == 40
    assert all(charge["balance_transaction"] for page in pages for charge in page)
