"""The `events` stream, read from the Export API."""
