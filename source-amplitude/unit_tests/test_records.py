import json
import random
from datetime import UTC, datetime

import pytest

from integration_tests.fakes.amplitude import make_event
from source_amplitude.events.records import any_record, usual_records


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"event_time": ""},
        {"event_time": None},
        {"event_time": "2025-03-10 09:14:07.000000"},
        {"event_time": "2025-03-10 09:14:07.3"},
        {"paying": True, "sample_rate": "0.5", "amplitude_attribution_ids": ["a", "b"]},
    ],
)
def test_the_quick_way_gives_what_the_careful_way_gives(fields):
    rng, now = random.Random(1), datetime(2025, 3, 10, tzinfo=UTC)
    lines = [json.dumps(make_event(now, rng) | (fields if n % 2 else {})).encode() for n in range(20)]

    assert list(map(json.loads, usual_records(lines).text.splitlines())) == [
        json.loads(any_record(line)) for line in lines
    ]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("event_time", "2025-02-30 00:00:00"),
        ("event_time", "2025-03-01 00:00:00.1234567"),
        ("event_time", 5),
        ("sample_rate", "x"),
    ],
)
def test_a_value_that_is_not_of_its_type_is_kept_aside(field, value):
    line = json.dumps({field: value}).encode()
    with pytest.raises(ValueError):
        usual_records([line])

    record = json.loads(any_record(line))

    assert (record[field], record["additional_fields"]) == (None, {field: value})
