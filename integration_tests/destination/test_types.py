"""Every Airbyte type, and every way in which a value can fail to fit."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

from integration_tests.destination.protocol import (
    BOOLEAN,
    DATE,
    DOUBLE,
    INTEGER,
    NUMBER,
    OBJECT,
    STRING,
    TIME,
    TIMESTAMP,
    array,
    record,
    stream,
    write,
)

SIZE, TYPE = "DESTINATION_FIELD_SIZE_LIMITATION", "DESTINATION_SERIALIZATION_ERROR"
NAIVE = TIMESTAMP | {"airbyte_type": "timestamp_without_timezone"}
TEXT, MOMENT = "Nullable(String)", "Nullable(DateTime64(6, 'UTC'))"


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


# schema, column type, the JSON sent, the value stored
FITTING = [
    (BOOLEAN, "Nullable(Bool)", "false", False),
    (INTEGER, "Nullable(Int64)", "-9223372036854775808", -(2**63)),
    (INTEGER, "Nullable(Int64)", "4.0e1", 40),
    (INTEGER, "Nullable(Int64)", '"42"', 42),
    (NUMBER | {"airbyte_type": "integer"}, "Nullable(Int64)", "7", 7),
    ({"$ref": "WellKnownTypes.json#/definitions/Integer"}, "Nullable(Int64)", "7", 7),
    (NUMBER, "Nullable(Decimal(38, 9))", "1234567890123456789.123456789", Decimal("1234567890123456789.123456789")),
    (NUMBER, "Nullable(Decimal(38, 9))", "-1.5E-3", Decimal("-0.0015")),
    ({"type": ["integer", "number"]}, "Nullable(Decimal(38, 9))", "3", Decimal(3)),
    (DOUBLE, "Nullable(Float64)", "1.2345678901234e-300", 1.2345678901234e-300),
    (STRING, TEXT, '"a\\nb\\u0000\\ud83d\\ude00 é"', "a\nb\0😀 é"),
    (STRING, TEXT, '""', ""),
    (STRING, TEXT, "1.10", "1.10"),
    (STRING | {"format": "email"}, TEXT, '"x"', "x"),
    (DATE, "Nullable(Date32)", '"1900-01-01"', date(1900, 1, 1)),
    (TIMESTAMP, MOMENT, '"2024-02-29T12:00:00.123456-01:30"', utc(2024, 2, 29, 13, 30, 0, 123456)),
    (TIMESTAMP, MOMENT, '"2024-01-01T00:00:00.500000000Z"', utc(2024, 1, 1, 0, 0, 0, 500000)),
    (NAIVE, MOMENT, '"2024-07-01 08:00:00"', utc(2024, 7, 1, 8)),
    (TIME, TEXT, '"12:34:56.789+02:00"', "12:34:56.789+02:00"),
    (array(INTEGER), "Array(Nullable(Int64))", "[1, null]", [1, None]),
    (array(TIMESTAMP), f"Array({MOMENT})", '["2024-01-01T00:00:00Z"]', [utc(2024, 1, 1)]),
    (array(STRING), f"Array({TEXT})", '["a", "é"]', ["a", "é"]),
    (array(OBJECT), TEXT, '[{"a": 1}]', '[{"a":1}]'),
    (array([STRING, INTEGER]), TEXT, '["a", 1]', '["a",1]'),
    ({"type": "array"}, TEXT, "[1, [2]]", "[1,[2]]"),
    (
        OBJECT,
        TEXT,
        '{"n": 50000.0000000000000001, "b.c": null, "b": {}}',
        '{"n":50000.0000000000000001,"b.c":null,"b":{}}',
    ),
    (OBJECT, TEXT, '{"s": "a \\ud800", "n": 1e999}', '{"s":"a \\ud800","n":1e999}'),
    (OBJECT | {"properties": {}}, TEXT, "{}", "{}"),
    ({"properties": {"a": INTEGER}}, TEXT, '{"a": 1, "undeclared": 2}', '{"a":1,"undeclared":2}'),
    ({"type": ["string", "integer"]}, TEXT, '"1"', '"1"'),
    ({"oneOf": [OBJECT | {"properties": {"a": STRING}}, OBJECT]}, TEXT, '{"a": "x"}', '{"a":"x"}'),
    ({"anyOf": [{"type": "null"}, DATE]}, "Nullable(Date32)", '"2299-12-31"', date(2299, 12, 31)),
    ({"type": "mystery"}, TEXT, "[true]", "[true]"),
]

# schema, the JSON sent, the value stored, the change, its reason
UNFITTING = [
    *((schema, '"foo"', None, "NULLED", TYPE) for schema in (NUMBER, DOUBLE, INTEGER, BOOLEAN, DATE, TIME, TIMESTAMP)),
    (INTEGER, "1" * 32, None, "NULLED", SIZE),
    (INTEGER, "9223372036854775808", None, "NULLED", SIZE),
    (INTEGER, "1e999999999999999999999", None, "NULLED", SIZE),
    (INTEGER, "0.5", None, "NULLED", TYPE),
    (INTEGER, "true", None, "NULLED", TYPE),
    (NUMBER, "1e29", None, "NULLED", SIZE),
    (NUMBER, "-0.1234567899", Decimal("-0.123456789"), "TRUNCATED", SIZE),
    (NUMBER, "1e-12", None, "NULLED", SIZE),
    (DOUBLE, "1e999", None, "NULLED", SIZE),
    (DOUBLE, "NaN", None, "NULLED", TYPE),
    (DOUBLE, "9007199254740993", 9007199254740992.0, "TRUNCATED", SIZE),
    (STRING, '"a\\ud800b"', "a\ufffdb", "TRUNCATED", TYPE),
    (DATE, '"1899-12-31"', None, "NULLED", SIZE),
    (DATE, '"2023-02-29"', None, "NULLED", TYPE),
    (DATE, '"2024-01-01T10:00:00Z"', date(2024, 1, 1), "TRUNCATED", SIZE),
    (TIMESTAMP, '"9999-12-31T23:59:59Z"', None, "NULLED", SIZE),
    (TIMESTAMP, '"2021-01-01T00:00:00Z BC"', None, "NULLED", SIZE),
    (TIMESTAMP, '""', None, "NULLED", TYPE),
    (TIMESTAMP, "1700000000", None, "NULLED", TYPE),
    (TIMESTAMP, '"2024-01-01T00:00:00.1234569Z"', utc(2024, 1, 1, 0, 0, 0, 123456), "TRUNCATED", SIZE),
    (array(INTEGER), '[1,"x"]', [1, None], "TRUNCATED", TYPE),
    (array(INTEGER), '{"a":1}', [], "NULLED", TYPE),
]


def one_record_each(cases, position):
    return [record(f'{{"n":{n},"f{n}":{case[position]}}}'.encode()) for n, case in enumerate(cases)]


def catalog(cases):
    return stream(fields={"n": INTEGER} | {f"f{n}": case[0] for n, case in enumerate(cases)})


def test_every_type_lands_with_a_value_with_null_and_absent(db):
    nulls = record({"n": 1000} | {f"f{n}": None for n in range(len(FITTING))})

    write(db, catalog(FITTING), *one_record_each(FITTING, 2), nulls, record({"n": 1001})).succeeded()

    types, rows = db.types("things"), db.rows("SELECT * FROM things ORDER BY n")
    assert [(types[f"f{n}"], rows[n][f"f{n}"]) for n in range(len(FITTING))] == [case[1::2] for case in FITTING]
    assert {row[f"f{n}"] or None for row in rows[-2:] for n in range(len(FITTING))} == {None}
    assert db.column("SELECT DISTINCT _airbyte_meta FROM things") == ['{"sync_id":0,"changes":[]}']


def test_a_value_that_does_not_fit_is_nulled_or_cut_and_its_original_kept(db):
    write(db, catalog(UNFITTING), *one_record_each(UNFITTING, 1)).succeeded()

    rows = db.rows("SELECT * FROM things ORDER BY n")
    assert [(row[f"f{n}"], json.loads(row["_airbyte_meta"])["changes"]) for n, row in enumerate(rows)] == [
        (stored, [{"field": f"f{n}", "change": change, "reason": reason, "original": sent}])
        for n, (_, sent, stored, change, reason) in enumerate(UNFITTING)
    ]
    assert db.value("SELECT min(isValidJSON(_airbyte_meta)) FROM things") == 1


def test_a_time_before_1970_keeps_its_fraction(db):
    write(db, stream(fields={"at": TIMESTAMP}), record({"at": "1969-12-31T23:59:58.5Z"})).succeeded()

    assert db.value("SELECT toUnixTimestamp64Milli(at) FROM things") == -1500


def test_enable_json_makes_json_columns_and_no_object_fails_the_sync(db):
    cases = [
        ('{"a":{"b":[1,2]},"when":"2024-01-01T00:00:00Z"}', None),
        ("null", None),
        ('{"n":50000.0000000000000001}', "TRUNCATED"),
        ('{"a.b":1}', "TRUNCATED"),
        ('{"mixed":[1,"a",{"b":2}]}', "TRUNCATED"),
        ('{"a.b":1,"a":{"b":2}}', "NULLED"),
        ('{"list":[{"a":1,"a":2}]}', "NULLED"),
        ("[1]", "NULLED"),
        ('{"s":"\\ud800"}', "NULLED"),
        ('{"n":123456789012345678901234567890}', "NULLED"),
    ]
    lines = [record(f'{{"n":{n},"o":{text}}}'.encode()) for n, (text, _) in enumerate(cases)]

    write(db, stream(fields={"n": INTEGER, "o": OBJECT}), *lines, enable_json=True).succeeded()

    assert db.types("things")["o"] == "Nullable(JSON)"
    assert json.loads(db.value("SELECT toJSONString(o) FROM things WHERE n = 0")) == json.loads(cases[0][0])
    changes = [json.loads(meta)["changes"] for meta in db.column("SELECT _airbyte_meta FROM things ORDER BY n")]
    assert [[(c["original"], c["change"]) for c in row] for row in changes] == [[c] if c[1] else [] for c in cases]
    assert db.column("SELECT n FROM things WHERE o IS NULL ORDER BY n") == [1, 5, 6, 7, 8, 9]


def test_an_odd_value_among_many_is_recorded_on_its_own_row(db):
    odd = {0, 37, 38, 159, 160, 599}
    rows = [record({"id": n, "at": "soon" if n in odd else "2024-01-01T00:00:00Z"}) for n in range(600)]

    write(db, stream(fields={"id": INTEGER, "at": TIMESTAMP}), *rows).succeeded()

    assert set(db.column("SELECT id FROM things WHERE at IS NULL")) == odd
    assert set(db.column("SELECT id FROM things WHERE position(_airbyte_meta, 'soon') > 0")) == odd
