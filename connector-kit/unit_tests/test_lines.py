import itertools

import pytest

from connector_kit.lines import LineTooLong, split_lines, whole_lines


def test_pieces_end_where_lines_do():
    assert list(whole_lines([b"a", b"b\nc", b"", b"\nd\ne"])) == [b"", b"ab\n", b"", b"c\nd\n", b"e"]


def test_an_endless_line_is_refused():
    with pytest.raises(LineTooLong):
        list(whole_lines(itertools.repeat(b"x" * 2**20)))


def test_only_a_newline_ends_a_line():
    assert split_lines("a\rb\u2028c\r\nd".encode()) == ["a\rb\u2028c\r\n".encode(), b"d"]
