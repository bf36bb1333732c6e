"""The `headrace` command."""

import os
import sys
from pathlib import Path

import click

from connector_kit.errors import Failure
from headrace.pipeline import load_pipeline
from headrace.sync import sync_source
from headrace.warehouse import open_warehouse


@click.group()
@click.version_option(package_name="headrace")
def main() -> None:
    """Move Amplitude and Stripe data into typed ClickHouse tables."""


@main.command()
@click.argument("file", type=click.Path(path_type=Path), default="pipeline.yaml")
def sync(file: Path) -> None:
    """Bring every source of the pipeline FILE up to date."""
    failed = False
    try:
        pipeline = load_pipeline(file, os.environ)
        with open_warehouse(pipeline.destination) as warehouse:
            for source in pipeline.sources:
                result = sync_source(source, warehouse, _log)
                for stream, rows in result.rows.items():
                    click.echo(f"{source.database}.{stream}: {rows:,} rows")
                for error in result.errors:
                    click.echo(f"Error: {source.name}: {error}", err=True)
                    failed = True
    except Failure as failure:
        raise click.ClickException(str(failure)) from None
    sys.exit(failed)


def _log(level: str, text: str) -> None:
    if level == "WARN":
        click.echo(f"Warning: {text}", err=True)
