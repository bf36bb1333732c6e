"""What an export line becomes, under every layout that an archive may have."""

import io
import json
import zipfile
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from integration_tests.amplitude.exports import HOUR, START, spoil_exports, upload_hourly, uuids
from integration_tests.fakes.amplitude import Quirks
from integration_tests.harness import assert_valid, catalog_of, run


@pytest.mark.parametrize("loose_fields", ["null", "typed", "strings"])
def test_every_field_lands_in_a_typed_column(loose_fields, amplitude, read, db):
    amplitude.quirks.loose_fields = loose_fields
    events = {event["uuid"]: event for event in amplitude.upload(100, at=START)}
    output = read().succeeded()
    catalog = catalog_of("source-amplitude", ["events"])

    run("destination-clickhouse", "write", config=db.config, catalog=catalog, stdin=output.stdout).succeeded()

    assert_valid(output, "source-amplitude")
    types, rows = db.types("events"), db.rows("SELECT * FROM events_current")
    assert len(rows) == 100
    assert {types[name] for name in ("amplitude_id", "session_id", "event_id", "app", "_schema")} == {"Nullable(Int64)"}
    assert {types[name] for name in ("location_lat", "location_lng", "sample_rate")} == {"Nullable(Float64)"}
    for row in rows:
        assert (row["additional_fields"], json.loads(row["_airbyte_meta"])["changes"]) == (None, [])
        for name, sent in events[row["uuid"]].items():
            stored = row[name.replace("$", "_")]
            if name.endswith("_time"):
                assert stored == (datetime.fromisoformat(sent).replace(tzinfo=UTC) if sent else None)
            elif isinstance(stored, str) and not isinstance(sent, str):
                assert json.loads(stored) == sent
            else:
                assert stored == (float(sent) if isinstance(stored, float) else sent)


def test_odd_values_and_new_fields_lose_nothing(amplitude, read):
    properties = (
        b'{"n":50000.0000000000000001,"City":1,"city":[null],"a.b":"\\ud800","event_time":"2025-03-01 00:00:00"}'
    )
    times = {
        "event_time": "2025-03-01 09:14:07",
        "client_event_time": "",
        "client_upload_time": "2025-03-01T10:14:07.5+01:00",
        "processed_time": "2025-02-30 00:00:00.000000",
        "server_upload_time": "2025-03-01 00:14:07.312000",
    }
    line = json.dumps({"uuid": "u", **times, "brand_new": {"x": 1}, "event_properties": 0}).encode()
    amplitude.upload_line(START, line[:-2] + properties + b"}")

    output = read().succeeded()

    [record] = output.records()
    assert {name: record[name] for name in times} == {
        "event_time": "2025-03-01T09:14:07Z",
        "client_event_time": None,
        "client_upload_time": "2025-03-01T09:14:07.500000Z",
        "processed_time": None,
        "server_upload_time": "2025-03-01T00:14:07.312000Z",
    }
    assert record["additional_fields"] == {"brand_new": {"x": 1}, "processed_time": times["processed_time"]}
    assert properties in output.stdout


@pytest.mark.parametrize(
    "quirks",
    [
        Quirks(member_order="reversed", deflated=True, data_descriptors=True, chunked=True, no_data_body="bare"),
        Quirks(member_order="shuffled", zip64=True, directory_entries=True, complete_markers=True, part_gaps=True),
        Quirks(concatenated_gzip=True, blank_lines=True, final_newline=False, no_data_body="json"),
        Quirks(redirected=True, future_range="end_refused", line_order="shuffled", no_data_body="empty"),
    ],
)
def test_any_archive_is_read_whole_and_in_hour_order(quirks, amplitude, read):
    amplitude.quirks = quirks
    upload_hourly(amplitude, 30, each=5)

    records = read().succeeded().records()

    assert uuids(records) == uuids(amplitude.events)
    hours = [record["server_upload_time"][:13] for record in records]
    assert hours == sorted(hours)


@pytest.mark.parametrize("name", ["no_hour", "hour_zero"])
def test_the_daily_files_of_early_years_are_read_once(name, amplitude, read):
    amplitude.quirks.daily_member_name = name
    upload_hourly(amplitude, 72, start=datetime(2014, 11, 10, tzinfo=UTC))

    assert uuids(read(start_date="").succeeded().records()) == uuids(amplitude.events)


def cut_last_member(response):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(response.body)) as source, zipfile.ZipFile(packed, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name)[: -20 if name == source.namelist()[-1] else None])
    return replace(response, body=packed.getvalue())


@pytest.mark.parametrize(
    "spoil",
    [
        lambda response: replace(response, cut_after=500),
        lambda response: replace(response, body=response.body[:-30]),
        lambda response: replace(response, body=b"<html>Try again</html>"),
        lambda response: replace(response, body=response.body[:200] + b"garbage" + response.body[207:]),
        cut_last_member,
    ],
    ids=["connection cut", "zip cut", "not a zip", "corrupt", "gzip cut"],
)
def test_a_damaged_archive_is_fetched_again(spoil, amplitude, read):
    upload_hourly(amplitude, 3, each=6)
    spoil_exports(amplitude, spoil)

    assert uuids(read().succeeded().records()) == uuids(amplitude.events)


def test_a_file_that_stays_damaged_is_never_skipped(amplitude, read):
    upload_hourly(amplitude, 3)
    spoil_exports(amplitude, cut_last_member, times=99)

    output = read()

    assert "damaged file for 2025-03-01 02:00 UTC" in output.failure("transient_error")
    assert output.state("events")["server_upload_time"] == "20250301T01"


def test_an_unparseable_line_is_named_and_not_quoted(amplitude, read):
    amplitude.quirks.members_per_hour = 1
    upload_hourly(amplitude, 2, each=300)
    amplitude.upload_line(START + HOUR, b'{"user_id": "private", oops')

    output = read()

    assert "Line 301 of the export file 515151/515151_2025-03-01_1#0.json.gz" in output.failure()
    assert b"private" not in output.stdout
    assert output.state("events")["server_upload_time"] == "20250301T00"
