"""Airbyte's names, kept distinct and kept for good."""

from integration_tests.destination.protocol import INTEGER, STRING, deduped, record, records, stream, write


def test_odd_names_are_cleaned_as_airbyte_does(db):
    columns = {
        **{name: name for name in ("camelCase", "CAPITALS", "order", "groups", "authorization")},
        "spécial": "special",
        "a+b": "a_b",
        "c-d": "c_d",
        "1st": "_1st",
        "Line  No": "Line_No",
        "`); DROP %s \\": "____DROP__s__",
        'quo"te': "quo_te",
    }
    data = {name: f"{name}\nsecond line" for name in columns}
    namespace = f"{db.name}-é"

    entry = deduped(
        "1 Order+", dict.fromkeys(columns, STRING), key=list(columns)[-2:], cursor=None, namespace=namespace
    )
    write(db, entry, record(data, "1 Order+", namespace=namespace)).succeeded()

    [row] = db.rows(f"SELECT * FROM {db.name}_e._1_Order__current")
    assert {name: row[column] for name, column in columns.items()} == data


def test_one_name_in_several_namespaces_gives_as_many_tables(db):
    namespaces = [None, f"{db.name}_a", f"{db.name}_b", db.name]

    lines = [record({"id": n}, namespace=namespace) for n, namespace in enumerate(namespaces)]
    write(db, [stream(namespace=namespace) for namespace in namespaces], *lines).succeeded()

    assert [db.column(f"SELECT id FROM {namespace}.things") for namespace in namespaces[1:3]] == [[1], [2]]
    assert sorted(db.column(f"SELECT id FROM {table}") for table in db.tables()) == [[0], [3]]


def test_naming_the_default_database_as_namespace_keeps_the_table(db):
    write(db, stream(), records((1,))).succeeded()
    write(db, stream(namespace=db.name), record({"id": 2}, namespace=db.name)).succeeded()

    assert (db.tables(), db.value("SELECT sum(id) FROM things")) == (["things"], 3)


def test_fields_that_clean_alike_keep_their_own_columns(db):
    def sync(*names):
        write(db, stream(fields=dict.fromkeys(names, STRING)), record({name: name for name in names})).succeeded()

    sync("Line No", "名前", "住所", "_airbyte_meta")
    sync("住所", "Line_No", "電話", "名前", "Line No")
    sync("Line_No", "名前")

    held = [db.column(f"SELECT DISTINCT `{name}` FROM things WHERE `{name}` IS NOT NULL") for name in db.column(
        "SELECT name FROM system.columns WHERE database = currentDatabase() AND comment LIKE '%field%'"
    )]  # fmt: skip
    assert sorted(held) == sorted([name] for name in ("Line No", "Line_No", "名前", "住所", "電話", "_airbyte_meta"))
    assert db.column("SELECT DISTINCT Line_No FROM things WHERE Line_No IS NOT NULL") == ["Line No"]


def test_streams_that_clean_alike_keep_their_own_tables(db):
    def sync(*names):
        write(db, [stream(name) for name in names], *(record({"value": name}, name) for name in names)).succeeded()

    sync("my stream", "注文", "顧客")
    sync("顧客", "my_stream", "my stream")
    sync("my_stream", "注文")

    held = sorted(db.column(f"SELECT value FROM {table}") for table in db.tables())
    assert held == sorted([name] * 2 for name in ("my stream", "my_stream", "注文", "顧客"))


def test_very_long_names_stay_distinct(db):
    names = ["x" * 300 + ending for ending in "ab"]

    write(db, [deduped(name) for name in names], *(record({"id": 1}, name) for name in names)).succeeded()

    assert [db.value(f"SELECT count() FROM {table}") for table in db.tables()] == [1] * 4


def test_a_view_never_displaces_a_table_of_its_name(db):
    db.query("CREATE TABLE other_current (mine Int8) ORDER BY mine")
    lines = records((1,)) + records((2,), stream="things_current") + records((3,), stream="other")

    output = write(db, [deduped(), stream("things_current"), deduped("other")], lines).succeeded()

    assert db.column("SELECT id FROM things_current") == [2]
    assert db.types("other_current") == {"mine": "Int8"}
    views = db.column("SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View'")
    assert [db.value(f"SELECT id FROM {view}") for view in sorted(views)] == [3, 1]
    assert all(view in output.logs for view in views)


def test_a_field_does_not_take_the_users_computed_column(db):
    write(db, stream(fields={"id": INTEGER})).succeeded()
    db.query("ALTER TABLE things ADD COLUMN double Int64 MATERIALIZED ifNull(id, 0) * 2")

    write(db, stream(fields={"id": INTEGER, "double": STRING}), record({"id": 2, "double": "x"})).succeeded()

    assert db.query("SELECT double, COLUMNS('double_') FROM things") == [(4, "x")]
