import itertools

import pytest

from connector_kit.lines import CHUNK_BYTES, LineTooLong, read_chunks, split_lines, whole_lines


@pytest.mark.parametrize("ending", [b"", b"\n"])
@pytest.mark.parametrize("length", [1000, CHUNK_BYTES - 1, CHUNK_BYTES, 2 * CHUNK_BYTES + 1])
def test_reading_keeps_every_byte(length, ending, tmp_path):
    text = b"\n".join(bytes([65 + n % 26]) * length for n in range(3 + CHUNK_BYTES // length * 2)) + ending
    (tmp_path / "lines").write_bytes(b"\n" + text)

    with (tmp_path / "lines").open("rb") as file:
        assert b"".join(read_chunks(file.fileno())) == b"\n" + text


def test_pieces_end_where_lines_do():
    assert list(whole_lines([b"a", b"b\nc", b"", b"\nd\ne"])) == [b"", b"ab\n", b"", b"c\nd\n", b"e"]


def test_an_endless_line_is_refused():
    with pytest.raises(LineTooLong):
        list(whole_lines(itertools.repeat(b"x" * 2**20)))


def test_only_a_newline_ends_a_line():
    assert split_lines("a\rb\u2028c\r\nd".encode()) == ["a\rb\u2028c\r\n".encode(), b"d"]
