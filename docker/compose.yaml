# A ClickHouse server for trials and for the test suite, reachable from this machine only. See README.md.
name: headrace

services:
  clickhouse:
    image: clickhouse/clickhouse-server:${CLICKHOUSE_VERSION:-25.8}
    environment:
      CLICKHOUSE_USER: headrace
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:-headrace}
    ports:
      - 127.0.0.1:9000:9000 # native, which the destination speaks
      - 127.0.0.1:8123:8123 # HTTP, with a SQL page at /play
    volumes:
      - data:/var/lib/clickhouse
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 2s
      retries: 30

volumes:
  data:
