"""The streams, with Airbyte's names, keys and cursors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from connector_kit.streams import load_fields


@dataclass(frozen=True)
class Stream:
    name: str
    kind: str  # Stripe's name for the object
    cursor: str = "updated"
    expand: tuple[str, ...] = ()
    key: tuple[str, ...] = ("id",)

    @cached_property
    def fields(self) -> dict[str, Any]:
        added = {self.cursor: {"type": ["null", "integer"]}, "is_deleted": {"type": ["null", "boolean"]}}
        return load_fields("source_stripe", self.kind) | added


STREAMS = (
    Stream("balance_transactions", "balance_transaction", cursor="created"),
    Stream("charges", "charge", expand=("refunds",)),
    Stream("customers", "customer"),
)
