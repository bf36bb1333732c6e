"""The behaviours that Amplitude leaves undocumented, with a field for each."""

from dataclasses import dataclass
from typing import Literal

BodyForm = Literal["json", "text", "html", "empty"]
Order = Literal["natural", "reversed", "shuffled"]


@dataclass(slots=True, kw_only=True)
class Quirks:
    """Every field is an assumption, its default included. A sound client works under all of them."""

    # The export's archive.
    members_per_hour: int = 3  # fewer if the hour has fewer lines
    member_order: Order | Literal["by_name"] = "by_name"  # as text, so hour 10 precedes hour 2
    line_order: Order = "natural"  # natural is the order of upload
    deflated: bool = False  # zip entries are deflated rather than stored
    data_descriptors: bool = False  # sizes follow an entry's data and are zero in its header
    zip64: bool = False
    directory_entries: bool = False
    complete_markers: bool = False  # the empty `_complete` files of the S3 export
    concatenated_gzip: bool = False  # two gzip streams to a member, split inside a line
    blank_lines: bool = False
    final_newline: bool = True
    repeated_lines: bool = False  # each member gives its first event twice
    part_gaps: bool = False  # parts are numbered 7, 107, 207 rather than 0, 1, 2
    daily_member_name: Literal["no_hour", "hour_zero"] = "no_hour"  # for days before 2014-11-12

    # The export's answer.
    chunked: bool = False
    redirected: bool = False  # 302 to a link that works once and needs no credentials
    partial_hours: bool = False  # an hour that is still loading gives the first half of its lines
    future_range: Literal["served", "start_refused", "end_refused"] = "served"
    bad_range_status: Literal[400, 404, 500] = 400  # a malformed, backwards, overlong or refused range
    # `paying`, `sample_rate` and `amplitude_attribution_ids` of the events uploaded from now on.
    loose_fields: Literal["null", "typed", "strings"] = "null"

    # Error bodies.
    export_forbidden_body: Literal["json", "text", "html"] = "json"  # 403 for bad credentials
    no_data_body: BodyForm | Literal["bare"] = "html"  # 404; bare is "404: Not Found"
    too_large_body: BodyForm = "text"  # 400
    timeout_body: BodyForm = "html"  # 504
    throttled_body: BodyForm = "json"  # 429
    add_on_body: BodyForm = "json"  # 403 for a feature that the plan lacks
    date_restricted_form: Literal["nested", "top_level"] = "nested"  # nested is under `error`
    date_restricted_paths: tuple[str, ...] = ("/api/2/export", "/api/2/users", "/api/2/sessions/average")

    # Rate limits.
    exports_take_a_slot: bool = True  # exports count toward the 5 requests at once
    grouped_cost: Literal[4, 5] = 5  # per day of a grouped query
    budget_windows: Literal["sliding", "fixed"] = "sliding"
    retry_after: bool = False  # a 429 carries Retry-After
    oversized_query: Literal["throttled", "invalid", "served"] = "throttled"  # dearer than a whole budget

    # Charts.
    max_chart_days: int | None = 365  # the limit of daily charts in the app
    x_values_with_time: tuple[str, ...] = ("/api/2/sessions/average",)  # the paths that add T00:00:00
    group_labels: Literal["both", "seriesLabels", "seriesMeta"] = "both"  # the keys that name groups
    empty_series: bool = False  # a range without data gives `series: []` rather than zeros
    cached_charts: bool = False  # the API shares the app's cache, so a repeated query is stale

    # Annotations.
    category_label_key: Literal["name", "category"] = "name"
    uncategorized: Literal["null", "absent", "labelled"] = "null"
    annotations_v2: bool = True  # still served, though no longer documented
    v2_date_zone: Literal["own", "utc", "project"] = "own"  # where v3's `start` is read as v2's `date`
