"""The highest cursor wins, then the latest to arrive. No two different keys are ever taken for one."""

import pytest

from integration_tests.destination.protocol import (
    BOOLEAN,
    DATE,
    DOUBLE,
    FIELDS,
    INTEGER,
    NUMBER,
    OBJECT,
    STRING,
    TIMESTAMP,
    deduped,
    record,
    records,
    write,
)

RISING = {
    "integers": (INTEGER, [None, -(2**63), -1, 0, 2**63 - 1]),
    "numbers": (NUMBER, [None, -1e20, -0.5, 0.000000001, 1e20]),
    "doubles": (DOUBLE, [None, -1e300, -1e-300, 0.0, 1e300]),
    "dates": (DATE, [None, "1900-01-01", "1969-12-31", "1970-01-01", "2299-12-31"]),
    "timestamps": (
        TIMESTAMP,
        [
            None,
            "1901-01-01T00:00:00Z",
            "2024-01-01T12:00:00+05:00",
            "2024-01-01T08:00:00Z",
            "2024-01-01T08:00:00.000001Z",
        ],
    ),
}


def current(db, table="things", columns="value"):
    """The view's answer, which must be the same before and after a merge."""
    query = f"SELECT {columns} FROM {table}_current ORDER BY ALL"
    before = db.query(query)
    db.query(f"SYSTEM START MERGES {table}")
    db.query(f"OPTIMIZE TABLE {table} FINAL")
    assert db.query(query) == before
    return [row[0] if len(row) == 1 else row for row in before]


@pytest.mark.parametrize("syncs", [1, 2])
def test_the_highest_cursor_wins_in_either_order(syncs, db):
    catalog = [deduped(name, FIELDS | {"updated": schema}) for name, (schema, _) in RISING.items()]
    first, second = [], []
    for name, (_, values) in RISING.items():
        for n in range(len(values) - 1):
            low, high = (values[n], "low"), (values[n + 1], "high")
            first.append(records((2 * n, *low), (2 * n + 1, *high), stream=name))
            second.append(records((2 * n, *high), (2 * n + 1, *low), stream=name))

    for lines in [first + second] if syncs == 1 else [first, second]:
        write(db, catalog, *lines).succeeded()

    assert {name: current(db, name) for name in RISING} == dict.fromkeys(RISING, ["high"] * 8)


def test_the_latest_to_arrive_wins_a_tie_whatever_its_emitted_at(db):
    write(db, deduped(), records(*((n % 50, 5, f"batch {n // 50}") for n in range(5000)))).succeeded()
    db.query("SYSTEM STOP MERGES things")

    write(db, deduped(), record({"id": 0, "updated": 5, "value": "next sync"}, emitted_at=1)).succeeded()

    assert db.value("SELECT count() FROM things WHERE id = 0") > 1
    assert current(db) == ["batch 99"] * 49 + ["next sync"]


def test_a_text_cursor_falls_back_to_arrival_and_says_so(db):
    output = write(db, deduped(fields=FIELDS | {"updated": STRING}), records((1, "z", "first"), (1, "a", "last")))

    assert "the latest record to arrive wins" in output.succeeded().logs
    assert current(db) == ["last"]


def test_composite_and_partly_null_keys(db):
    entry = deduped(fields=FIELDS | {"part": STRING}, key=("id", "part"))
    keys = [(1, "a"), (1, "b"), (2, "a"), (1, None), (None, "a"), (1, ""), (0, "a")]

    for updated in (2, 3, 1):
        write(db, entry, *(record({"id": id, "part": part, "updated": updated}) for id, part in keys)).succeeded()

    assert sorted(current(db, columns="id, part, updated"), key=str) == sorted([(*key, 3) for key in keys], key=str)


def test_a_nested_key_and_cursor(db):
    fields = {"user": OBJECT | {"properties": {"id": INTEGER, "seen": TIMESTAMP}}, "value": STRING}
    rows = [(1, "2024-02-01", "new"), (1, "2024-01-01", "old"), (2, None, "other")]

    lines = [record({"user": {"id": id, "seen": seen}, "value": value}) for id, seen, value in rows]
    write(db, deduped(fields=fields, key=[["user", "id"]], cursor=["user", "seen"]), *lines).succeeded()

    assert current(db, columns="user_id, value") == [(1, "new"), (2, "other")]


def test_rows_whose_keys_do_not_fit_or_are_missing_stay_apart(db):
    rows = [("x", 1, "x old"), ("x", 2, "x"), ("y", 1, "y"), (2**70, 1, "big"), (None, 1, "none"), (None, 1, "none")]

    write(db, deduped(), records(*rows)).succeeded()

    assert current(db) == ["big", "none", "none", "x", "y"]


def test_deleted_rows_are_kept_in_the_table_and_hidden_in_the_view(db):
    marks = [{}, {"is_deleted": False}, {"_ab_cdc_deleted_at": None}]
    marks += [{"is_deleted": True}, {"_ab_cdc_deleted_at": "1970-01-01T00:00:00Z"}, {"_ab_cdc_deleted_at": "unfit"}]
    write(db, deduped(), records(*((n, 1) for n in range(6)))).succeeded()

    entry = deduped(fields=FIELDS | {"is_deleted": BOOLEAN, "_ab_cdc_deleted_at": TIMESTAMP})
    write(db, entry, *(record({"id": n, "updated": 2} | mark) for n, mark in enumerate(marks))).succeeded()

    assert current(db, columns="id") == [0, 1, 2]
    assert db.value("SELECT count() FROM things FINAL") == 6


def test_dedup_without_a_key_is_refused(db):
    assert "has no primary key" in write(db, deduped(key=())).failure("config_error")
