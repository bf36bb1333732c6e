"""Carries a source's output to the destination in bulk. Only lines that are not records are parsed."""

import re
from collections.abc import Callable
from typing import IO

from connector_kit.errors import Failure
from connector_kit.lines import MAX_LINE_BYTES, LineTooLong, read_chunks, whole_lines

_RECORD = rb'\{"type": ?"RECORD"'
_OTHER_LINE = re.compile(rb"\n(?!%b)([^\n]+)" % _RECORD)
_FIRST_LINE = re.compile(rb"(?!%b)([^\n]+)" % _RECORD)


def relay(source: IO[bytes], destination: IO[bytes], hear: Callable[[bytes], object]) -> None:
    """Returns when the source's output ends. Raises BrokenPipeError if the destination goes first."""
    try:
        for text in whole_lines(read_chunks(source.fileno())):
            for found in filter(None, (_FIRST_LINE.match(text), *_OTHER_LINE.finditer(text))):
                hear(found[1])
            destination.write(text)
            destination.flush()
    except LineTooLong:
        raise Failure(f"The source wrote a line longer than {MAX_LINE_BYTES >> 20} MiB, which is the limit.") from None
