"""The fake of Amplitude checks keys, keeps limits, and serves charts and lists as Amplitude does."""

from collections.abc import Iterator
from datetime import date, timedelta, timezone
from typing import Any

import pytest
import requests

from integration_tests.fakes.amplitude import FakeAmplitude, Quirks
from integration_tests.fakes.amplitude_calls import (
    EXPORT,
    NOW,
    SESSIONS,
    TODAY,
    USERS,
    YESTERDAY,
    chart,
    data,
    details,
    export,
    exported,
    get,
    hour,
)
from integration_tests.fakes.clock import Clock
from integration_tests.fakes.crowd import statuses_at_once


@pytest.fixture
def fake() -> Iterator[FakeAmplitude]:
    with FakeAmplitude(Clock(NOW)) as fake:
        yield fake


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
        statuses = statuses_at_once(fake, lambda: get(fake, path), allowed + 1)
        assert statuses == [429] + [200] * allowed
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
