import sys
from pathlib import Path

import click

from destination_clickhouse.expressions import name
from headrace.commands.common import USUAL_FILE, load_for_reading
from headrace.results import FORMATS
from headrace.warehouse import open_warehouse


@click.command()
@click.argument("sql")
@click.option("--format", "-f", "form", type=click.Choice(list(FORMATS), case_sensitive=False), default="table")
@click.option("--pipeline", "-p", "file", type=click.Path(path_type=Path), default=USUAL_FILE, show_default=True)
def query(sql: str, form: str, file: Path) -> None:
    """Run one SQL statement, or with - the one on standard input.

    Tables are named as in stripe.charges_current. If the pipeline has one database, its name can be left out.
    """
    statement = sys.stdin.read() if sql == "-" else sql
    pipeline = load_for_reading(file)
    with open_warehouse(pipeline) as warehouse:
        databases = {source.database for source in pipeline.sources} or {warehouse.settings.database}
        only = name(databases.pop())
        if not databases and warehouse.client.query(f"EXISTS DATABASE {only}") == [(1,)]:
            warehouse.client.run(f"USE {only}")
        names, rows = warehouse.client.stream(statement)
        if names:
            FORMATS[form](names, rows)
