"""The vendor's clock. It stands still until a test moves it, and reaches connectors in the Date header."""

from datetime import datetime, timedelta


class Clock:
    def __init__(self, now: datetime) -> None:
        self.now = now

    def advance(self, **span: float) -> None:
        """Move forward by the keywords of a timedelta: `clock.advance(hours=3)`."""
        self.now += timedelta(**span)

    @property
    def timestamp(self) -> int:
        return int(self.now.timestamp())
