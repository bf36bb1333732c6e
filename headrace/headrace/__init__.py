"""The local command: runs connectors as processes, into any ClickHouse or an embedded one."""
