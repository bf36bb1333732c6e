from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from source_stripe.listing import cut, narrow
from source_stripe.state import Span

NOW = 1_700_000_000


def assert_tile(spans, low, high):
    assert (spans[0].high, spans[-1].low) == (high, low)
    assert all(span.low <= span.high for span in spans)
    assert all(older.high == newer.low - 1 for newer, older in pairwise(spans))


@given(st.integers(0, NOW), st.integers(0, 10**8), st.integers(-1, 10))
def test_cutting_leaves_no_gap_and_no_overlap(low, page_seconds, most):
    span = Span(low, NOW, "ch_1")
    pieces = cut(span, page_seconds, most)

    assert_tile([span, *pieces], low, NOW)
    assert len(pieces) <= max(most, 0)


@given(st.integers(0, NOW), st.integers(1, 10**9))
def test_narrowing_leaves_no_gap_and_no_overlap(low, widest):
    span = Span(low, NOW)

    assert_tile([span, *narrow(span, widest, NOW)], low, NOW)
