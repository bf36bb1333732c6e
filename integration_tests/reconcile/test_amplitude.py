"""`headrace reconcile --day`, alone and together with a month."""

from datetime import UTC, date, datetime, timedelta


def source(config, mode="append_dedup"):
    return {"connector": "source-amplitude", "config": config, "streams": {"events": mode}}


def at(*parts):
    return datetime(*parts, tzinfo=UTC)


def hours(ran, source):
    return [line.removeprefix("events ") for line in ran.section(source) if line.removeprefix("events ")[2:3] == ":"]


def test_planted_differences_on_a_day_of_25_hours_at_half_past(headrace, amplitude, stripe, clock, db):
    """Adelaide's clocks go back on 6 April 2025, from UTC+10:30 to UTC+9:30."""
    start, stop, instant = at(2025, 4, 5, 13, 30), at(2025, 4, 6, 14, 30), timedelta(microseconds=1)
    amplitude.upload(5, start - instant)
    amplitude.upload(2, start)
    lost, moved, _ = amplitude.upload(3, at(2025, 4, 5, 16, 29))
    amplitude.upload(4, at(2025, 4, 5, 16, 30))
    amplitude.upload(1, stop - instant)
    amplitude.upload(7, stop)
    clock.now = at(2025, 4, 7, 12)
    stripe.pay(None, 100)
    headrace.write(
        app=source(amplitude.config() | {"start_date": "2025-04-05"}),
        log=source(amplitude.config() | {"start_date": "2025-04-05T16:10:00Z"}, "append"),
        shop={"connector": "source-stripe", "config": stripe.config(), "streams": ["charges"]},
    )
    assert headrace("sync").code == 0
    db.query(f"INSERT INTO {db.name}_log.events SELECT * FROM {db.name}_log.events")
    db.query(f"DELETE FROM events WHERE uuid = '{lost['uuid']}'")
    later = "server_upload_time + INTERVAL 3 HOUR AS server_upload_time"
    db.query(f"INSERT INTO events SELECT * REPLACE ({later}) FROM events WHERE uuid = '{moved['uuid']}'")
    for stranger in ("x1", "x2"):
        db.query(f"INSERT INTO events (uuid, server_upload_time) VALUES ('{stranger}', '2025-04-06 14:00:00')")

    periods = ("--day", "2025-04-06", "--month", "2025-04", "--timezone", "Australia/Adelaide")
    ran = headrace("reconcile", *periods, "--ids", "1")
    assert (ran.code, ran.err) == (3, "")
    assert len(hours(ran, "app")) == 25
    assert [line for line in hours(ran, "app") if not line.endswith(" 0 0")] == [
        "00:00 ACDT 2 2",
        "02:00 ACDT 3 1 -2",
        "02:00 ACST 4 4",
        "04:00 ACST 0 1 +1",
        "23:00 ACST 1 3 +2",
    ]
    assert ran.ids("app") == {
        "events: 1 missing": [lost["uuid"]],
        "events: 2 extra": ["x1", "and 1 more: `--ids 2` names them all"],
        "events: 1 different": [f"{moved['uuid']} server_upload_time"],
    }
    assert ran.ids("log") == {}
    assert {
        "total 8 8",
        "Not compared: before 2025-04-06 02:30 ACDT, where the source's `start_date` begins.",
        "Not reconciled: differences in 1 of 3 streams.",
    } <= set(ran.section("log"))
    assert "charges USD count 1 1" in ran.section("shop")


def test_only_hours_that_amplitude_can_export_are_compared(headrace, amplitude, clock):
    amplitude.upload(2, at(2025, 3, 9, 20))
    amplitude.upload(3, at(2025, 3, 10, 9, 59))
    amplitude.upload(4, at(2025, 3, 10, 10))
    headrace.write(app=source(amplitude.config() | {"start_date": "2025-03-09"}))
    assert headrace("sync").code == 0
    amplitude.project.cutoff_date = date(2025, 3, 10)

    ran = headrace("reconcile", "--day", "2025-03-10", "--timezone", "Asia/Kathmandu")
    assert ran.code == 0
    assert (hours(ran, "app")[0], hours(ran, "app")[-1]) == ("05:00 0 0", "15:00 3 3")
    assert ran.section("app")[-4:] == [
        "total 3 3",
        "Not compared: before 2025-03-10 05:45 +0545, which Amplitude no longer retains.",
        "Not compared: from 2025-03-10 15:45 +0545, which Amplitude cannot export yet. "
        "An hour is ready two hours after it ends.",
        "Reconciled: no difference in 1 stream, within the limits noted above.",
    ]

    ran = headrace("reconcile", "--day", "2025-03-11")
    assert ran.code == 1
    assert "cannot export yet" in ran.out
    assert "--day 2025-03-11 found nothing to compare" in ran.err

    amplitude.secret_key = "rolled"
    ran = headrace("reconcile", "--day", "2025-03-10")
    assert ran.code == 1
    assert "`events` was not compared, since Amplitude's export did not finish." in ran.err
    assert "extra" not in ran.out
