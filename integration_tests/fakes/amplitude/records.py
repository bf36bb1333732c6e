"""The editable lists behind the endpoints that return everything at once."""

from collections.abc import Callable
from itertools import count
from typing import Any

Record = dict[str, Any]


class Records(list[Record]):
    """A plain list, which a test may change as it likes, that can also invent its next record."""

    def __init__(self, invent: Callable[[int], Record]) -> None:
        super().__init__()
        self._invent = invent
        self._numbers = count(1)

    def add(self, **fields: Any) -> Record:
        """Store and return a new record in Amplitude's shape. `fields` override or add keys."""
        record = self._invent(next(self._numbers)) | fields
        self.append(record)
        return record
