"""Tables that were there before us."""

import json

import pytest

from integration_tests.destination.protocol import (
    DOUBLE,
    INTEGER,
    STRING,
    TIMESTAMP,
    array,
    deduped,
    record,
    status,
    stream,
    write,
)

FIELDS = {"id": INTEGER, "updated": TIMESTAMP, "Line No": STRING, "tags": array(STRING), "rate": DOUBLE}
METADATA = (
    "_airbyte_raw_id String, _airbyte_extracted_at DateTime64(3), _airbyte_meta String, _airbyte_generation_id UInt32"
)
OTHERS = "Line_No Nullable(String), tags Nullable(String), rate Nullable(Decimal(38, 9))"
APPENDED = f"({METADATA}, id Nullable(Int64), updated Nullable(DateTime64(3)), {OTHERS}) ORDER BY _airbyte_raw_id"
DEDUPED = f"({METADATA}, id Int64, updated DateTime64(3), {OTHERS}) ENGINE = ReplacingMergeTree(updated) ORDER BY id"
NEW = record({"id": 1, "updated": "2024-02-01T00:00:00.123456Z", "Line No": "new", "tags": ["a"], "rate": 0.5})


def as_airbyte_left_it(db, definition):
    db.query(f"CREATE TABLE things {definition}")
    db.query("INSERT INTO things (_airbyte_raw_id, id, updated, Line_No) SELECT toString(number), number, '2024-01-01', 'old' FROM numbers(2)")  # noqa: E501 # fmt: skip
    return db.types("things")


@pytest.mark.parametrize(
    ("definition", "entry", "table", "expected"),
    [
        (APPENDED, stream(fields=FIELDS), "things", ["new", "old", "old"]),
        (DEDUPED, deduped(fields=FIELDS), "things_current", ["new", "old"]),
        (APPENDED, stream(fields=FIELDS, mode="overwrite"), "things", ["new"]),
    ],
    ids=["append", "dedup", "overwrite"],
)
def test_airbytes_table_is_taken_over_with_its_rows_and_types(definition, entry, table, expected, db):
    types = as_airbyte_left_it(db, definition)

    write(db, entry, NEW, status("COMPLETE")).succeeded()

    assert db.types("things") == types
    assert sorted(db.column(f"SELECT Line_No FROM {table}")) == expected
    [row] = db.rows("SELECT * FROM things WHERE Line_No = 'new'")
    assert (row["tags"], row["updated"].microsecond) == ('["a"]', 123000)
    assert json.loads(row["_airbyte_meta"])["changes"][0]["original"] == '"2024-02-01T00:00:00.123456Z"'


def test_a_refresh_at_the_generation_of_its_rows_adds_to_them(db):
    """PyAirbyte asks for a refresh at generation 1 in every sync, though it sends only what is new."""
    as_airbyte_left_it(db, DEDUPED.replace("UInt32", "UInt32 DEFAULT 1"))

    for _ in range(2):
        write(db, deduped(fields=FIELDS, generation_id=1, minimum_generation_id=1), NEW, status("COMPLETE")).succeeded()

    assert db.column("SELECT Line_No FROM things_current ORDER BY id") == ["old", "new"]


def test_an_overwrite_that_is_called_incremental_does_not_add_to_the_last(db):
    entry = stream(fields=FIELDS, mode="overwrite", generation_id=1, minimum_generation_id=1)
    entry["stream"] |= {"supported_sync_modes": ["full_refresh"], "is_resumable": False}

    for _ in range(2):
        write(db, entry | {"sync_mode": "incremental"}, NEW, status("COMPLETE")).succeeded()

    assert db.column("SELECT Line_No FROM things") == ["new"]


def test_its_key_and_cursor_become_nullable_when_a_null_arrives(db):
    as_airbyte_left_it(db, DEDUPED)

    write(db, deduped(fields=FIELDS), record({"id": "unfit"}), record({"id": 0, "Line No": "no cursor"})).succeeded()

    assert db.query("SELECT id, Line_No FROM things_current ORDER BY id") == [(0, "old"), (1, "old"), (None, None)]


@pytest.mark.parametrize(
    "statement",
    [
        "CREATE TABLE things ENGINE = MergeTree ORDER BY id AS SELECT 1 AS id",
        f"CREATE TABLE things ({METADATA}, id Int64) ENGINE = Log",
        "CREATE VIEW things AS SELECT 1 AS id",
    ],
)
def test_any_other_table_is_refused_untouched(statement, db):
    db.query(statement)
    before = db.value("SHOW CREATE things")

    output = write(db, [stream("first"), stream(mode="overwrite")], NEW, status("COMPLETE"))

    assert "It is untouched" in output.failure("config_error")
    assert (db.value("SHOW CREATE things"), db.tables()) == (before, ["things"])


def test_a_users_copy_of_our_table_is_left_alone(db):
    write(db, stream(fields=FIELDS), NEW).succeeded()
    db.query("RENAME TABLE things TO backup")

    write(db, stream(fields=FIELDS), NEW, NEW).succeeded()

    assert [db.value(f"SELECT count() FROM {table}") for table in ("backup", "things")] == [1, 2]


def test_a_column_retyped_by_the_user_is_written_if_that_is_exact_and_refused_if_not(db):
    write(db, stream(fields=FIELDS)).succeeded()
    db.query("ALTER TABLE things MODIFY COLUMN Line_No LowCardinality(Nullable(String))")
    write(db, stream(fields=FIELDS), NEW).succeeded()
    assert db.query("SELECT Line_No, toTypeName(Line_No) FROM things") == [("new", "LowCardinality(Nullable(String))")]

    db.query("ALTER TABLE things MODIFY COLUMN id Nullable(UInt8)")
    assert "Change it back to Nullable(Int64)" in write(db, stream(fields=FIELDS), NEW).failure("config_error")
