"""The Amplitude fake keeps the promises that connector tests rely on."""

import gzip
import json
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from io import BytesIO
from random import Random
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
import requests
from requests import Response

from integration_tests.fakes.amplitude import FakeAmplitude, Quirks, make_event
from integration_tests.fakes.clock import Clock

NOW = datetime(2025, 3, 10, 15, 2, tzinfo=UTC)
TODAY, YESTERDAY = date(2025, 3, 10), date(2025, 3, 9)
EXPORT, USERS, SESSIONS = "/api/2/export", "/api/2/users", "/api/2/sessions/average"


@pytest.fixture
def fake() -> Iterator[FakeAmplitude]:
    with FakeAmplitude(Clock(NOW)) as fake:
        yield fake


def hour(number: int) -> datetime:
    return NOW.replace(hour=number, minute=0)


def get(fake: FakeAmplitude, path: str, **params: str) -> Response:
    return requests.get(fake.url + path, params, auth=(fake.api_key, fake.secret_key), timeout=10)


def data(fake: FakeAmplitude, path: str, **params: str) -> Any:
    return get(fake, path, **params).json()["data"]


def export(fake: FakeAmplitude, start: str = "20250310T00", end: str = "20250310T23") -> Response:
    return get(fake, EXPORT, start=start, end=end)


def chart(fake: FakeAmplitude, path: str = USERS, days: int = 2, **params: str) -> Response:
    """The chart of the `days` that end today."""
    start = TODAY - timedelta(days=days - 1)
    return get(fake, path, start=f"{start:%Y%m%d}", end=f"{TODAY:%Y%m%d}", **params)


def archive(response: Response) -> ZipFile:
    return ZipFile(BytesIO(response.content))


def members(response: Response) -> list[bytes]:
    zipped = archive(response)
    return [zipped.read(name) for name in zipped.namelist() if name.endswith(".json.gz")]


def exported(response: Response) -> list[dict[str, Any]]:
    lines = (line for member in members(response) for line in gzip.decompress(member).splitlines())
    return [json.loads(line) for line in lines if line]


def details(response: Response) -> tuple[int, str]:
    return response.status_code, response.json()["error"]["metadata"]["details"]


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


class TestAccess:
    def test_the_refusal_tells_a_wrong_key_from_a_wrong_secret(self, fake: FakeAmplitude) -> None:
        attempts = [None, ("unknown", fake.secret_key), (fake.api_key, "wrong")]
        assert [details(requests.get(fake.url + USERS, auth=auth, timeout=10)) for auth in attempts] == [
            (403, "Invalid API Key"),
            (403, "Invalid API Key"),
            (403, "Invalid API/Secret Key combination"),
        ]

    def test_the_export_can_refuse_in_plain_text(self, fake: FakeAmplitude) -> None:
        fake.quirks.export_forbidden_body = "text"
        response = requests.get(fake.url + EXPORT, timeout=10)
        assert (response.status_code, response.text) == (403, "Invalid API Key")

    def test_retention_refuses_a_range_that_starts_before_the_cutoff(self, fake: FakeAmplitude) -> None:
        fake.project.cutoff_date = TODAY
        fake.upload(at=hour(0) - timedelta(seconds=1))
        kept = fake.upload(at=hour(0))
        for response in (export(fake, "20250309T23"), chart(fake), chart(fake, SESSIONS)):
            assert details(response) == (403, "2025-03-09 is before cutoff date of 2025-03-10")
        assert exported(export(fake)) == fake.exportable_events() == kept

    def test_retention_can_differ_in_form_and_reach(self, fake: FakeAmplitude) -> None:
        fake.project.cutoff_date = TODAY
        fake.quirks = Quirks(date_restricted_form="top_level", date_restricted_paths=(USERS,))
        assert chart(fake).json()["metadata"]["cutoff_date"] == "2025-03-10"
        assert chart(fake, SESSIONS).ok

    def test_missing_add_ons_refuse_only_their_own_endpoints(self, fake: FakeAmplitude) -> None:
        fake.project.has_cohorts = fake.project.has_taxonomy = False
        paths = ["/api/3/cohorts", "/api/2/taxonomy/event", "/api/2/events/list"]
        assert [get(fake, path).status_code for path in paths] == [403, 403, 200]


class TestCharts:
    def test_days_after_today_are_zeros(self, fake: FakeAmplitude) -> None:
        fake.dashboard.set_users(TODAY, {"Portugal": 8, "(none)": 4})
        fake.dashboard.set_users(date(2025, 3, 11), 99)
        assert data(fake, USERS, start="20250309", end="20250311") == {
            "xValues": ["2025-03-09", "2025-03-10", "2025-03-11"],
            "series": [[0, 12, 0]],
            "seriesCollapsed": [[0]],
            "seriesLabels": [0],
            "seriesMeta": [{"segmentIndex": 0}],
        }

    def test_new_users_are_a_separate_metric(self, fake: FakeAmplitude) -> None:
        fake.dashboard.set_users(TODAY, 3, metric="new")
        series = [chart(fake, m=metric).json()["data"]["series"] for metric in ("new", "active")]
        assert series == [[[0, 3]], [[0, 0]]]

    @pytest.mark.parametrize("key", ["seriesLabels", "seriesMeta"])
    def test_grouping_gives_a_series_for_each_country(self, fake: FakeAmplitude, key: Any) -> None:
        fake.quirks.group_labels = key
        fake.dashboard.set_users(YESTERDAY, 4)
        fake.dashboard.set_users(TODAY, {"Portugal": 8})
        assert chart(fake, g="country").json()["data"] == {
            "xValues": ["2025-03-09", "2025-03-10"],
            "series": [[0, 8], [4, 0]],
            key: ["Portugal", "(none)"],
        }

    def test_only_the_hundred_largest_groups_are_kept(self, fake: FakeAmplitude) -> None:
        fake.dashboard.set_users(TODAY, {f"country-{size}": size for size in range(1, 103)})
        assert chart(fake, days=1, g="country").json()["data"]["series"] == [[n] for n in range(102, 2, -1)]

    def test_a_project_can_refuse_grouping_by_country(self, fake: FakeAmplitude) -> None:
        fake.project.groups_by_country = False
        assert details(chart(fake, g="country")) == (400, "Invalid user property country")
        assert chart(fake).ok

    def test_session_days_carry_a_time(self, fake: FakeAmplitude) -> None:
        fake.dashboard.set_session_length(YESTERDAY, 312.5)
        assert chart(fake, SESSIONS).json()["data"] == {
            "xValues": ["2025-03-09T00:00:00", "2025-03-10T00:00:00"],
            "series": [[312.5, 0]],
            "seriesMeta": [{"segmentIndex": 0}],
        }

    def test_the_future_begins_at_the_projects_midnight(self, fake: FakeAmplitude) -> None:
        assert details(get(fake, USERS, start="20250311", end="20250311")) == (400, "start is in the future")
        fake.project.timezone = timezone(timedelta(hours=9))
        assert get(fake, USERS, start="20250311", end="20250311").ok

    @pytest.mark.parametrize(
        "bad", [{"start": "2025-03-09"}, {"start": "20240310"}, {"end": "20250308"}, {"m": "x"}, {"g": "x"}]
    )
    def test_bad_queries_are_refused(self, fake: FakeAmplitude, bad: dict[str, str]) -> None:
        assert get(fake, USERS, **{"start": "20250309", "end": "20250310", **bad}).status_code == 400

    def test_a_series_can_be_short_or_missing(self, fake: FakeAmplitude) -> None:
        fake.dashboard.short_answers = 1
        assert [chart(fake).json()["data"]["series"] for _ in range(2)] == [[[0]], [[0, 0]]]
        fake.quirks.empty_series = True
        assert chart(fake).json()["data"]["series"] == []

    def test_a_cached_chart_is_stale_for_an_hour(self, fake: FakeAmplitude) -> None:
        fake.quirks.cached_charts = True
        chart(fake)
        fake.dashboard.set_users(TODAY, 5)
        assert chart(fake).json()["data"]["series"] == [[0, 0]]
        fake.clock.advance(hours=1)
        assert chart(fake).json()["data"]["series"] == [[0, 5]]


class TestLimits:
    def test_cost_is_days_times_the_price_of_the_query(self, fake: FakeAmplitude) -> None:
        chart(fake, days=10)
        chart(fake, days=10, g="country")
        chart(fake, SESSIONS, days=10)
        get(fake, "/api/2/events/list")
        assert fake.limits.spent == 10 + 50 + 40 + 1

    @pytest.mark.parametrize(("windows", "wait"), [("sliding", 300), ("fixed", 180)])
    def test_a_spent_budget_returns_with_time(self, fake: FakeAmplitude, windows: Any, wait: int) -> None:
        fake.quirks = Quirks(budget_windows=windows, retry_after=True)
        assert chart(fake, SESSIONS, days=250).ok
        assert chart(fake).headers["Retry-After"] == str(wait)
        fake.clock.advance(seconds=wait - 1)
        assert details(chart(fake)) == (429, "Exceeded the limit of 1000 cost per 5 minutes")
        fake.clock.advance(seconds=1)
        assert chart(fake).ok
        assert fake.throttled == 2

    def test_the_hourly_budget_outlasts_the_short_one(self, fake: FakeAmplitude) -> None:
        fake.limits.budgets[3_600] = 1_000
        chart(fake, SESSIONS, days=250)
        fake.clock.advance(minutes=5)
        assert details(chart(fake)) == (429, "Exceeded the limit of 1000 cost per 60 minutes")

    @pytest.mark.parametrize(("variant", "status"), [("throttled", 429), ("invalid", 400), ("served", 200)])
    def test_a_query_dearer_than_the_budget(self, fake: FakeAmplitude, variant: Any, status: int) -> None:
        fake.quirks.oversized_query = variant
        assert chart(fake, SESSIONS, days=251).status_code == status

    @pytest.mark.parametrize(("path", "allowed"), [("/api/2/events/list", 5), ("/api/2/taxonomy/event", 4)])
    def test_one_request_too_many_at_once(self, fake: FakeAmplitude, path: str, allowed: int) -> None:
        fake.latency = 1
        with ThreadPoolExecutor(allowed + 1) as pool:
            statuses = sorted(pool.map(lambda _: get(fake, path).status_code, range(allowed + 1)))
        fake.latency = 0
        assert statuses == [200] * allowed + [429]
        assert (fake.peak_concurrency, fake.throttled) == (allowed + 1, 1)
        assert get(fake, path).ok

    @pytest.mark.parametrize(("counted", "status"), [(True, 429), (False, 404)])
    def test_exports_may_need_a_slot(self, fake: FakeAmplitude, counted: bool, status: int) -> None:
        fake.limits.at_once = 0
        fake.quirks.exports_take_a_slot = counted
        assert export(fake).status_code == status

    def test_taxonomy_has_its_own_budget(self, fake: FakeAmplitude) -> None:
        fake.taxonomy_limits.budgets[3_600] = 1
        assert [get(fake, "/api/2/taxonomy/category").status_code for _ in range(2)] == [200, 429]
        assert fake.limits.spent == 0


class TestLists:
    def test_hidden_event_types_are_not_listed(self, fake: FakeAmplitude) -> None:
        visible = fake.dashboard.event_types.add()
        fake.dashboard.event_types.add(hidden=True)
        assert data(fake, "/api/2/events/list") == [visible]

    def test_cohorts_come_under_their_own_key(self, fake: FakeAmplitude) -> None:
        cohort = fake.cohorts.add(name="Payers")
        assert get(fake, "/api/3/cohorts").json() == {"cohorts": [cohort]}
        with_sync = get(fake, "/api/3/cohorts", includeSyncInfo="true")
        assert with_sync.json() == {"cohorts": [{**cohort, "syncMetadata": []}]}

    @pytest.mark.parametrize(("zone", "day"), [("own", "2025-03-09"), ("utc", "2025-03-10")])
    def test_both_versions_show_one_annotation(self, fake: FakeAmplitude, zone: Any, day: str) -> None:
        fake.quirks.v2_date_zone = zone
        annotation = fake.annotations.add(start="2025-03-09T20:00:00-08:00", label="Launch", details=None)
        as_v2 = {"id": 501, "date": day, "label": "Launch", "details": None}
        assert data(fake, "/api/3/annotations") == [annotation]
        assert data(fake, "/api/2/annotations") == [as_v2]

    def test_annotation_categories_vary_in_form(self, fake: FakeAmplitude) -> None:
        fake.quirks = Quirks(category_label_key="category", uncategorized="absent")
        fake.annotations.add(category={"id": 7, "name": "Releases"})
        fake.annotations.add(category=None)
        filed, unfiled = data(fake, "/api/3/annotations")
        assert filed["category"] == {"id": 7, "category": "Releases"}
        assert "category" not in unfiled
        assert data(fake, "/api/3/annotation-categories") == [{"id": 7, "name": "Releases"}]

    def test_annotations_can_be_filtered(self, fake: FakeAmplitude) -> None:
        first, second, path = fake.annotations.add(), fake.annotations.add(), "/api/3/annotations"
        assert data(fake, path, category="Releases") == data(fake, path, chart_id="chart-1") == [first]
        assert data(fake, path, start=second["start"]) == [second]
        assert get(fake, path, category="Releases", chart_id="chart-1").status_code == 400

    def test_taxonomy_shows_deleted_records_on_request_and_hidden_never(self, fake: FakeAmplitude) -> None:
        properties, path = fake.taxonomy.user_properties, "/api/2/taxonomy/user-property"
        live, deleted, _ = properties.add(), properties.add(deleted=True), properties.add(is_hidden=True)
        assert get(fake, path).json() == {"success": True, "data": [live]}
        assert data(fake, path, showDeleted="true") == [live, deleted]

    def test_event_properties_come_one_event_type_at_a_time(self, fake: FakeAmplitude) -> None:
        properties, path = fake.taxonomy.event_properties, "/api/2/taxonomy/event-property"
        fake.taxonomy.events.add(event_type="Order Paid")
        shared, own = properties.add(), properties.add(event_type="Order Paid")
        assert data(fake, path) == [shared]
        assert data(fake, path, event_type="Order Paid") == [own]
        assert get(fake, path, event_type="Unknown").json()["success"] is False
