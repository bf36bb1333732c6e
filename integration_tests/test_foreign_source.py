"""Input that we did not write: Airbyte's own source-faker, piped into the destination."""

import json
from datetime import UTC, datetime
from decimal import Decimal

from integration_tests.harness import ROOT, configured, run

FAKER = ROOT / ".venvs" / "faker" / "bin" / "source-faker"  # `make test` installs it
CONFIG = {"count": 300, "seed": 7, "parallelism": 1}


def as_stored(value, column_type):
    if value is None:
        return None
    if "DateTime64" in column_type:
        moment = datetime.fromisoformat(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    if "Decimal" in column_type or "Int64" in column_type:
        return Decimal(str(value))
    return value


def test_every_value_of_source_faker_lands(db):
    [catalog] = run(FAKER, "discover", config=CONFIG).of_type("CATALOG", "catalog")
    catalog = {"streams": [configured(stream) for stream in catalog["streams"]]}
    read = run(FAKER, "read", config=CONFIG, catalog=catalog)

    written = run("destination-clickhouse", "write", config=db.config, catalog=catalog, stdin=read.stdout).succeeded()

    assert [state["stream"] for state in written.states] == [state["stream"] for state in read.states]
    assert sum(state["destinationStats"]["recordCount"] for state in written.states) == len(read.records())
    assert len(read.records("users")) == 300
    assert db.types("products")["price"] == "Nullable(Decimal(38, 9))"
    for stream in ("users", "products", "purchases"):
        types, rows = db.types(stream), db.rows(f"SELECT * FROM {stream}_current ORDER BY id")
        records = sorted({record["id"]: record for record in read.records(stream)}.items())
        assert len(rows) == len(records) > 0
        for row, (_, record) in zip(rows, records, strict=True):
            assert json.loads(row["_airbyte_meta"])["changes"] == []
            for name, value in record.items():
                stored = json.loads(row[name]) if isinstance(value, dict) else row[name]
                assert stored == as_stored(value, types[name]), (stream, name)
