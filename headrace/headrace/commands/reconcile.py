import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import click

from connector_kit.errors import ConfigError, Failure
from headrace import plan, terminal
from headrace.commands.common import file_argument, load, time_zone_option
from headrace.pipeline import Source
from headrace.reconcile import amplitude, report, stripe
from headrace.reconcile.findings import Findings, Vendor
from headrace.reconcile.period import Period
from headrace.warehouse import Warehouse, open_warehouse

_DIFFERENCES_FOUND = 3  # 1 is a failure, and 2 a mistake in the options
_YEARS = range(2000, 2200)


@dataclass
class _Verdict:
    streams: Counter[bool] = field(default_factory=Counter)  # by whether they agree
    has_failed: bool = False
    has_notes: bool = False


def _date(context: click.Context, option: click.Parameter, text: str | None) -> date | None:
    if text is None:
        return None
    form, example = ("%Y-%m", "2026-11") if option.name == "month" else ("%Y-%m-%d", "2026-11-03")
    try:
        day = datetime.strptime(text, form).date()  # noqa: DTZ007 (the zone is another option)
    except ValueError:
        day = None
    if day is None or day.year not in _YEARS:
        raise click.BadParameter(f"write a real {option.name} of the years {_YEARS[0]} to {_YEARS[-1]}, as {example}.")
    return day


@click.command()
@file_argument
@click.option("--month", metavar="YYYY-MM", callback=_date, help="Compare the Stripe objects created in this month.")
@click.option("--day", metavar="YYYY-MM-DD", callback=_date, help="Compare the Amplitude events uploaded on this day.")
@time_zone_option
@click.option("--ids", metavar="N", type=click.IntRange(0), default=20, help="Name N ids of each kind. Default: 20.")
def reconcile(file: Path, month: date | None, day: date | None, time_zone: str, ids: int) -> None:
    """Compare ClickHouse with a month of Stripe or a day of Amplitude.

    The period is read again through each such source of the pipeline FILE. Nothing in ClickHouse is changed.

    Exit codes: 0 all that was compared agrees; 3 there are differences; 1 something failed, or there was
    nothing to compare.
    """
    asked = [(stripe.VENDOR, Period.month(month, ZoneInfo(time_zone)))] if month else []
    asked += [(amplitude.VENDOR, Period.day(day, ZoneInfo(time_zone)))] if day else []
    if not asked:
        raise click.UsageError("Say what to compare: --month 2026-11 for Stripe, --day 2026-11-03 for Amplitude.")
    pipeline, verdict = load(file), _Verdict()
    sources = {vendor: [each for each in pipeline.sources if each.kind == vendor.connector] for vendor, _ in asked}
    if absent := next((vendor for vendor in sources if not sources[vendor]), None):
        raise ConfigError(f"{absent.option} is for {absent.name}, and {file} has no `connector: {absent.connector}`.")
    with open_warehouse(pipeline) as warehouse:
        warehouse.client.query("SELECT 1")  # so that a fault of the server is told once, not for each source
        for vendor, period in asked:
            found = []
            for source in sources[vendor]:
                report.introduce(source.name, period)
                found.append(_reconcile(vendor, source, warehouse, period, ids))
                report.show(source.name, vendor, found[-1], file)
                terminal.say()
            _judge(verdict, found, f"{vendor.option} {period.name}")
    sys.exit(_conclude(verdict))


def _reconcile(vendor: Vendor, source: Source, warehouse: Warehouse, period: Period, most_named: int) -> Findings:
    """One source's failure leaves the others to be compared. It may leave a result half read, so each has a client."""
    try:
        with warehouse.for_another_thread() as own:
            return vendor.reconcile(plan.survey(source), own.client, period, most_named)
    except Failure as failure:
        return Findings(errors=[str(failure)])


def _judge(verdict: _Verdict, found: Sequence[Findings], option: str) -> None:
    verdict.streams.update(each.comparison.agrees for findings in found for each in findings.streams)
    verdict.has_notes |= any(findings.notes or findings.is_empty for findings in found)
    if any(findings.errors for findings in found):
        verdict.has_failed = True
    elif all(findings.is_empty for findings in found):
        terminal.error(f"{option} found nothing to compare, which proves nothing. Check the date and the pipeline.")
        verdict.has_failed = True


def _conclude(verdict: _Verdict) -> int:
    compared, differing = terminal.count(verdict.streams.total(), "stream"), verdict.streams[False]
    if differing:
        terminal.say(f"Not reconciled: differences in {differing} of {compared}.", "bold red")
    if verdict.has_failed:
        terminal.say("Not reconciled: the comparison is incomplete. See the errors above.", "bold red")
    elif not differing:
        limits = ", within the limits noted above" if verdict.has_notes else ""
        terminal.say(f"Reconciled: no difference in {compared}{limits}.", "bold green")
    return 1 if verdict.has_failed else _DIFFERENCES_FOUND if differing else 0
