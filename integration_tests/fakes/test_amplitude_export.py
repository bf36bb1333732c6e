"""The fake of Amplitude takes events in and exports them as Amplitude does."""

import gzip
import json
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone
from random import Random
from typing import Any
from zipfile import ZIP_DEFLATED

import pytest

from integration_tests.fakes.amplitude import FakeAmplitude, Quirks, make_event
from integration_tests.fakes.amplitude_calls import (
    NOW,
    archive,
    export,
    exported,
    hour,
    members,
)
from integration_tests.fakes.clock import Clock


@pytest.fixture
def fake() -> Iterator[FakeAmplitude]:
    with FakeAmplitude(Clock(NOW)) as fake:
        yield fake


class TestEvents:
    def test_events_are_repeatable_varied_and_of_true_size(self) -> None:
        events = [make_event(NOW, Random(seed)) for seed in range(200)]
        assert events == [make_event(NOW, Random(seed)) for seed in range(200)]
        assert {len(event) for event in events} == {55}
        assert len({event["uuid"] for event in events}) == 200
        assert len({event["event_type"] for event in events}) > 5
        assert 1_400 < len(json.dumps(events, separators=(",", ":"))) / 200 < 1_650

    @pytest.mark.parametrize(
        ("moment", "spelled"),
        [
            (NOW, "2025-03-10 15:02:00"),
            (NOW.replace(microsecond=312_000), "2025-03-10 15:02:00.312000"),
            (NOW.astimezone(timezone(timedelta(hours=9))), "2025-03-10 15:02:00"),
        ],
    )
    def test_times_are_spelled_in_utc_without_a_zone(self, moment: datetime, spelled: str) -> None:
        event = make_event(moment, Random(0), event_time=moment)
        assert event["server_upload_time"] == event["event_time"] == spelled

    def test_fields_override_quirks_and_add_keys(self, fake: FakeAmplitude) -> None:
        fake.quirks.loose_fields = "strings"
        [event] = fake.upload(paying=False, novel=1)
        assert (event["paying"], event["sample_rate"], event["novel"]) == (False, "0.25", 1)

    def test_uploads_from_many_threads_are_all_kept(self, fake: FakeAmplitude) -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: fake.upload(25, hour(9)), range(8)))
        assert len({event["uuid"] for event in exported(export(fake))}) == len(fake.events) == 200


class TestExport:
    def test_both_hours_are_included(self, fake: FakeAmplitude) -> None:
        tick = timedelta(microseconds=1)
        events = [fake.upload(at=at)[0] for at in (hour(4) - tick, hour(4), hour(6) - tick, hour(6))]
        assert exported(export(fake, "20250310T04", "20250310T05")) == events[1:3]

    def test_an_hour_loads_three_hours_after_it_starts(self, fake: FakeAmplitude) -> None:
        events = fake.upload(2)
        fake.clock.now = hour(18) - timedelta(seconds=1)
        assert (export(fake).status_code, fake.exportable_events()) == (404, [])
        fake.clock.advance(seconds=1)
        assert exported(export(fake)) == fake.exportable_events() == events

    def test_a_delayed_hour_is_missing_between_its_neighbours(self, fake: FakeAmplitude) -> None:
        fake.delay_hour(hour(5), until=hour(20))
        before, late, after = (fake.upload(at=hour(number)) for number in (4, 5, 6))
        assert exported(export(fake)) == before + after
        fake.clock.now = hour(20)
        assert exported(export(fake)) == before + late + after

    def test_a_loading_hour_can_be_served_in_part(self, fake: FakeAmplitude) -> None:
        fake.quirks = Quirks(partial_hours=True, complete_markers=True)
        events = fake.upload(4, hour(14))
        assert exported(export(fake)) == fake.exportable_events() == events[:2]
        assert not any(name.endswith("_complete") for name in archive(export(fake)).namelist())

    @pytest.mark.parametrize(
        ("start", "end", "status"),
        [
            ("20240311T00", "20250310T23", 200),
            ("20240310T23", "20250310T23", 400),
            ("20250310T09", "20250310T08", 400),
            ("20250310T9", "20250310T10", 400),
            ("20250310T09", "20250310T24", 400),
            ("20250310", "20250310", 400),
            ("", "20250310T09", 400),
        ],
    )
    def test_a_range_must_be_well_formed_and_within_365_days(
        self, fake: FakeAmplitude, start: str, end: str, status: int
    ) -> None:
        fake.upload(at=hour(9))
        assert export(fake, start, end).status_code == status

    @pytest.mark.parametrize(
        ("variant", "statuses"),
        [("served", [200, 200, 404]), ("start_refused", [200, 200, 400]), ("end_refused", [200, 400, 400])],
    )
    def test_future_ranges(self, fake: FakeAmplitude, variant: Any, statuses: list[int]) -> None:
        fake.quirks.future_range = variant
        fake.upload(at=hour(9))
        ranges = [("09", "15"), ("09", "16"), ("16", "17")]
        assert [export(fake, f"20250310T{a}", f"20250310T{b}").status_code for a, b in ranges] == statuses

    def test_size_caps_count_the_events_of_one_request(self, fake: FakeAmplitude) -> None:
        fake.upload(2, hour(1))
        fake.upload(1, hour(2))
        fake.serve_prepared(hour(3), [gzip.compress(b"{}\n")], count=1)
        fake.export.times_out_above, fake.export.too_large_above = 2, 3
        assert [export(fake, end=f"20250310T0{last}").status_code for last in (1, 2, 3)] == [200, 504, 400]

    @pytest.mark.parametrize(
        ("form", "body"),
        [
            ("text", "Raw data files were not found."),
            ("html", "<html><title>404: Not Found</title><body>Raw data files were not found.</body></html>"),
            ("bare", "404: Not Found"),
            ("empty", ""),
        ],
    )
    def test_an_empty_range_is_not_found(self, fake: FakeAmplitude, form: Any, body: str) -> None:
        fake.quirks.no_data_body = form
        response = export(fake)
        assert (response.status_code, response.text) == (404, body)

    def test_raw_lines_and_prepared_members_are_served_untouched(self, fake: FakeAmplitude) -> None:
        line, member = b'{"total":0.12345678901234567890123,\xff', gzip.compress(b"{}\n")
        fake.upload_line(hour(1), line)
        fake.serve_prepared(hour(2), [member])
        raw, prepared = members(export(fake))
        assert (gzip.decompress(raw), prepared) == (line + b"\n", member)
        assert fake.events == fake.exportable_events() == []

    def test_transfer_can_be_chunked_and_redirected(self, fake: FakeAmplitude) -> None:
        fake.quirks = Quirks(chunked=True, redirected=True)
        events = fake.upload(at=hour(9))
        response = export(fake)
        assert [step.status_code for step in response.history] == [302]
        assert "Content-Length" not in response.headers
        assert exported(response) == events


class TestArchive:
    @pytest.mark.parametrize(
        ("quirks", "endings"),
        [
            (Quirks(), ["10#0.json.gz", "9#0.json.gz", "9#1.json.gz"]),
            (Quirks(member_order="natural"), ["9#0.json.gz", "9#1.json.gz", "10#0.json.gz"]),
            (Quirks(member_order="reversed"), ["10#0.json.gz", "9#1.json.gz", "9#0.json.gz"]),
            (Quirks(part_gaps=True), ["10#7.json.gz", "9#107.json.gz", "9#7.json.gz"]),
            (
                Quirks(members_per_hour=1, complete_markers=True),
                ["10#0.json.gz", "10_complete", "9#0.json.gz", "9_complete"],
            ),
        ],
    )
    def test_member_names(self, fake: FakeAmplitude, quirks: Quirks, endings: list[str]) -> None:
        fake.quirks = quirks
        fake.upload(2, hour(9))
        fake.upload(1, hour(10))
        assert archive(export(fake)).namelist() == [f"515151/515151_2025-03-10_{end}" for end in endings]

    def test_early_data_is_grouped_by_day(self, fake: FakeAmplitude) -> None:
        fake.quirks.members_per_hour = 1
        events = [fake.upload(at=datetime(2014, 11, 11, number, tzinfo=UTC))[0] for number in (3, 20)]
        response = export(fake, "20141111T12", "20141111T12")
        assert archive(response).namelist() == ["515151/515151_2014-11-11#0.json.gz"]
        assert exported(response) == events

    @pytest.mark.parametrize("deflated", [False, True])
    @pytest.mark.parametrize("descriptors", [False, True])
    @pytest.mark.parametrize("zip64", [False, True])
    def test_every_zip_layout_is_valid(
        self, fake: FakeAmplitude, deflated: bool, descriptors: bool, zip64: bool
    ) -> None:
        fake.quirks = Quirks(deflated=deflated, data_descriptors=descriptors, zip64=zip64, directory_entries=True)
        events = fake.upload(5, hour(9))
        response = export(fake)
        directory, member, *_ = archive(response).infolist()
        assert exported(response) == events
        assert directory.is_dir()
        assert (member.compress_type == ZIP_DEFLATED) == deflated
        assert (b"PK\x07\x08" in response.content) == descriptors
        assert (b"PK\x06\x06" in response.content) == zip64

    @pytest.mark.parametrize(
        ("quirk", "text"),
        [
            ({}, b"1\n2\n"),
            ({"blank_lines": True}, b"1\n\n2\n\n"),
            ({"final_newline": False}, b"1\n2"),
            ({"repeated_lines": True}, b"1\n2\n1\n"),
            ({"line_order": "reversed"}, b"2\n1\n"),
        ],
    )
    def test_line_layouts(self, fake: FakeAmplitude, quirk: dict[str, Any], text: bytes) -> None:
        fake.quirks = Quirks(members_per_hour=1, **quirk)
        fake.upload_line(hour(9), b"1")
        fake.upload_line(hour(9), b"2")
        assert [gzip.decompress(member) for member in members(export(fake))] == [text]

    def test_concatenated_gzip_splits_a_line(self, fake: FakeAmplitude) -> None:
        fake.quirks.concatenated_gzip = True
        fake.upload_line(hour(9), b"abcd")
        [member] = members(export(fake))
        assert (zlib.decompress(member, wbits=31), gzip.decompress(member)) == (b"ab", b"abcd\n")
