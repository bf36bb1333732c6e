from destination_clickhouse.run import run

if __name__ == "__main__":
    run()
