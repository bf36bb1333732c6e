"""`headrace check`: tries every source and the destination at once, and reports on each."""

import sys
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

import click

from connector_kit.concurrency import background
from connector_kit.errors import Failure
from headrace import plan, terminal
from headrace.commands.common import file_argument, load
from headrace.pipeline import Pipeline
from headrace.plan import Survey
from headrace.warehouse import DATA_FOLDER, open_warehouse


@click.command()
@file_argument
def check(file: Path) -> None:
    """Try the keys and the ClickHouse of the pipeline FILE, and sync nothing."""
    pipeline = load(file)
    surveys = plan.survey_all(pipeline.sources)
    for name, why in surveys.failed.items():
        terminal.error(f"{name}: {why}")
    trials = [(each.source.name, background(_try_source, each)) for each in surveys.ready]
    trials.append(("ClickHouse", background(_try_destination, pipeline, surveys.ready)))
    passed = [_report(name, trial) for name, trial in trials]
    sys.exit(0 if all(passed) and not surveys.failed else 1)


def _try_source(each: Survey) -> str:
    each.program.check()
    return f"{terminal.count(len(each.streams), 'stream')} into the database {each.source.database}"


def _try_destination(pipeline: Pipeline, surveys: Sequence[Survey]) -> str:
    """A rehearsal in each database, since grants go by database."""
    with open_warehouse(pipeline, may_create=True) as warehouse:
        for source in {source.database: source for source in pipeline.sources}.values():
            warehouse.writer(source).check()
        for each in surveys:
            plan.find_tables(each, warehouse)  # refuses a table that is someone else's
        return warehouse.settings.address if pipeline.destination else f"embedded, in {DATA_FOLDER.absolute()}"


def _report(name: str, trial: Future[str]) -> bool:
    try:
        terminal.say(f"{name}: OK, {trial.result()}")
    except Failure as failure:
        terminal.error(f"{name}: {failure}")
        return False
    return True
