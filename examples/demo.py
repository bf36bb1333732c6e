"""Syncs made-up Amplitude and Stripe data into an embedded ClickHouse, changes it, and syncs again."""

import json
import os
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import clickhouse_driver
from rich.console import Console
from rich.table import Table

from headrace.embedded import HOST, USER, EmbeddedClickHouse
from integration_tests.fakes.amplitude import FakeAmplitude
from integration_tests.fakes.clock import Clock
from integration_tests.fakes.stripe import FakeStripe

USERS = [f"user-{number}" for number in range(1, 7)]
QUERY = """
SELECT user_id, paid_usd, events
FROM (
    SELECT JSONExtractString(customer.metadata, 'user_id') AS user_id,
           toDecimal64(sum(charge.amount - charge.amount_refunded), 2) / 100 AS paid_usd
    FROM stripe.charges_current AS charge
    JOIN stripe.customers_current AS customer ON customer.id = charge.customer
    WHERE charge.paid AND charge.currency = 'usd'
    GROUP BY user_id
) AS revenue
JOIN (SELECT user_id, count() AS events FROM amplitude.events_current GROUP BY user_id) AS usage USING user_id
ORDER BY paid_usd DESC
"""


def main() -> None:
    console, rng, clock = Console(), random.Random(1), Clock(datetime.now(UTC) - timedelta(days=8))
    with FakeAmplitude(clock) as amplitude, FakeStripe(clock) as stripe, tempfile.TemporaryDirectory() as folder:
        console.print("[bold]All data here is made up[/], and served by local fakes of Amplitude and Stripe.")
        customers = {user: stripe.create("customer", metadata={"user_id": user})["id"] for user in USERS}

        def live_a_day() -> None:
            for user, customer in customers.items():
                amplitude.upload(rng.randrange(20, 200), user_id=user)
                stripe.pay(customer, rng.choice((900, 1900, 4900)))
            clock.advance(days=1)

        def sync() -> None:
            command = [Path(sys.executable).parent / "headrace", "sync", "pipeline.yaml"]
            subprocess.run(command, cwd=folder, check=True, env=os.environ)

        sources = {
            "amplitude": {"connector": "source-amplitude", "config": amplitude.config()},
            "stripe": {"connector": "source-stripe", "config": stripe.config()},
        }
        Path(folder, "pipeline.yaml").write_text(json.dumps({"sources": sources}))
        for _ in range(7):
            live_a_day()
        console.rule("First sync: a week of history")
        sync()

        stripe.refund(stripe.all("charge")[0]["id"])
        live_a_day()
        console.rule("Second sync: one more day, and a refund")
        sync()

        console.rule("Revenue beside usage")
        console.print(QUERY.strip(), highlight=False)
        with EmbeddedClickHouse(Path(folder, "headrace-data")) as server:
            password = server.connection()["password"]
            with clickhouse_driver.Client(HOST, port=server.port, user=USER, password=password) as client:
                table = Table("user_id", "paid_usd", "events")
                for row in client.execute(QUERY):
                    table.add_row(*map(str, row))
        console.print(table)


if __name__ == "__main__":
    main()
