"""Long reads are parallel, repeat no row, and finish however often they are killed."""

import itertools

import pytest

from integration_tests.harness import stream_state
from integration_tests.stripe.interruptions import DAY, ids, read_despite_kills, seed


def test_dense_times_are_read_in_parallel_and_no_row_twice(stripe, read):
    made = seed(stripe, "customer", 50, days=2000) + seed(stripe, "customer", 3000, days=3)
    made += [stripe.create("customer", created=stripe.clock.timestamp - 2 * DAY)["id"] for _ in range(350)]
    stripe.latency = 0.05

    output = read("customers", sync_mode="full_refresh").succeeded()

    assert ids(output.records()) == sorted(made)
    assert stripe.limits.peak_in_flight >= 3
    assert len(stripe.requests) < 60
    first_pages = [each for each in stripe.requests if each.param("created[gte]") and not each.param("starting_after")]
    widths = [int(each.param("created[lte]")) - int(each.param("created[gte]")) for each in first_pages]
    assert min(widths) > 60, "the burst within one second was taken for the density of the times before it"


def test_a_killed_backfill_finishes_with_the_changes_made_meanwhile(stripe, clock):
    made = seed(stripe, "customer", 6000)
    changed, deleted = iter(made[::-2]), iter(made[-2::-2])

    def change():
        clock.advance(hours=1)
        stripe.update(next(changed), name="changed")
        stripe.delete(next(deleted))
        stripe.create("customer")

    rows = read_despite_kills(stripe, "customers", most_runs=8, between=change)

    live = {id: row["name"] for id, row in rows.items() if not row["is_deleted"]}
    assert live == {customer["id"]: customer["name"] for customer in stripe.all("customer")}


def test_a_change_to_a_page_already_read_arrives_in_the_next_sync(stripe, clock, read):
    newest, numbers = seed(stripe, "customer", 500)[-1], itertools.count()

    def change(request, handle):
        if next(numbers) == 2:
            stripe.update(newest, name="changed")
            clock.advance(hours=5)
        return handle(request)

    stripe.intercept = change
    later = read("customers", state=read("customers").succeeded()).succeeded()

    assert [(row["id"], row["name"]) for row in later.records()] == [(newest, "changed")]


def test_a_killed_listing_by_parent_finishes(stripe):
    for customer in seed(stripe, "customer", 110):
        stripe.create("payment_method", parent=customer, event=None)

    assert sorted(read_despite_kills(stripe, "payment_methods", most_runs=9)) == ids(stripe.all("payment_method"))


def test_a_killed_listing_finishes_though_one_page_takes_more_requests_than_a_run(stripe):
    for invoice in seed(stripe, "invoice", 50, status="paid"):
        for _ in range(11):
            stripe.create("line_item", parent=invoice, event=None)

    assert sorted(read_despite_kills(stripe, "invoice_line_items", most_runs=5)) == ids(stripe.all("line_item"))


def test_a_killed_takeover_of_many_streams_finishes(stripe, clock):
    streams = ["charges", "coupons", "customers", "disputes", "payouts", "refunds", "transfers", "top_ups"]
    state = [stream_state(name, {"updated": clock.timestamp - DAY}) for name in streams]
    made = seed(stripe, "customer", 3)

    rows = read_despite_kills(stripe, *streams, state=state, after=6, most_runs=12, num_workers=1)

    assert sorted(rows) == sorted(made)


def test_a_killed_backlog_of_50_000_events_finishes(stripe, clock, read):
    first = read("customers").succeeded()
    for _ in range(2000):
        clock.advance(minutes=1)
        customer = stripe.create("customer")
        for _ in range(24):
            stripe.emit("customer.updated", {name: customer[name] for name in ("id", "object", "created")})
    clock.advance(hours=1)

    rows = read_despite_kills(stripe, "customers", state=first.saved_state, most_runs=40)

    assert sorted(rows) == ids(stripe.all("customer"))


def test_a_killed_burst_within_one_second_finishes_on_a_clock_that_stands_still(stripe, read):
    first = read("customers").succeeded()
    made = [stripe.create("customer")["id"] for _ in range(1500)]

    assert sorted(read_despite_kills(stripe, "customers", state=first.saved_state, most_runs=20)) == sorted(made)


@pytest.mark.parametrize(("every", "hours"), [(10, 1), (60, 0)])
def test_killed_updates_of_scattered_old_objects_finish(every, hours, stripe, clock, read):
    made = seed(stripe, "customer", 3000)
    first = read("customers").succeeded()
    clock.advance(hours=1)
    for customer in made[::every]:
        stripe.update(customer, name="changed")
    clock.advance(hours=hours)

    rows = read_despite_kills(stripe, "customers", state=first.saved_state, most_runs=20)

    assert ids(row for row in rows.values() if row["name"] == "changed") == sorted(made[::every])


@pytest.mark.parametrize("status", [400, 404])
@pytest.mark.parametrize(("stream", "kind"), [("customers", "customer"), ("credit_notes", "credit_note")])
def test_a_listing_survives_a_cursor_that_vanishes(stream, kind, status, stripe, clock, read):
    made = seed(stripe, kind, 150) + [stripe.create(kind, created=clock.timestamp - 60)["id"] for _ in range(250)]
    lost = lose_a_cursor(stripe, status)

    assert ids(read(stream, sync_mode="full_refresh").succeeded().records()) == sorted(made)
    assert lost


def test_a_scan_of_events_survives_a_cursor_that_vanishes(stripe, clock, read):
    first = read("customers").succeeded()
    for _ in range(350):
        clock.advance(seconds=0.25)
        stripe.create("customer")
    lost = lose_a_cursor(stripe, 404, path="/v1/events")

    rows = read("customers", state=first).succeeded().records()

    assert {row["id"] for row in rows} == set(ids(stripe.all("customer")))
    assert lost


def lose_a_cursor(stripe, status, path=""):
    """Stripe does not know the second cursor that it is given."""
    cursors, lost = itertools.count(1), []
    stripe.quirks.vanished_cursor_status = status

    def lose(request, handle):
        if request.path.startswith(path) and request.param("starting_after") and next(cursors) == 2:
            lost.append(request.param("starting_after"))
            request.query["starting_after"] = ["gone"]
        return handle(request)

    stripe.intercept = lose
    return lost
