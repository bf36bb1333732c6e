"""Reads a period again from a vendor, and compares it with what ClickHouse holds."""
