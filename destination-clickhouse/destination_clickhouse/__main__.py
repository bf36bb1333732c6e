from destination_clickhouse.run import run

run()
