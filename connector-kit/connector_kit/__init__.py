"""What the connectors share: the protocol, settings, HTTP and concurrency."""
