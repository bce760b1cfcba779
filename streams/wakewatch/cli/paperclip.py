"""`wakewatch paperclip`: backtest, follow or convert a Paperclip's tables."""

import asyncio
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from wakewatch.cli import event_files
from wakewatch.cli.event_files import start_of as start_of
from wakewatch.cli.options import AsJson, Broker, Config, ProbePort, run_part, settings_from
from wakewatch.cli.replay import print_details
from wakewatch.serving.terminal import console, say
from wakewatch.settings import Settings, UserError
from wakewatch_schemas import AnyInput

if TYPE_CHECKING:
    from wakewatch.replay.intake import Intake
    from wakewatch.replay.ordering import OrderedEvents

app = typer.Typer(no_args_is_help=True, help="Watch a Paperclip, through its database.")

DatabaseUrl = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Paperclip's PostgreSQL, if not paperclip.database_url."),
]
Companies = Annotated[
    list[str] | None,
    typer.Option("--company", metavar="PREFIX", help="Only this company. May be repeated."),
]


@app.command()
def backtest(
    database_url: DatabaseUrl = None,
    since: Annotated[
        str, typer.Option(metavar="AGE|TIME", help="As if wakewatch had been started then.")
    ] = "7d",
    until: Annotated[str, typer.Option(metavar="TIME", help=event_files.UNTIL_HELP)] = "now",
    company: Companies = None,
    whole: Annotated[bool, typer.Option("--all", help="List every escalation.")] = False,
    as_json: AsJson = False,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the events, for `replay`.")
    ] = None,
    config: Config = None,
) -> None:
    """Report what would have been escalated, and what was spent after that. Changes nothing."""
    from wakewatch.serving.logs import configure_logs

    configure_logs()
    flags = {"database_url": database_url, "companies": company}
    settings = settings_from(config).changed(paperclip=flags)
    start, clock_end = start_of(since), event_files.clock_end(until)
    with event_files.new_intake() as intake:
        asyncio.run(_read_history(settings, datetime.fromtimestamp(start, UTC), intake.events))
        end = clock_end(intake)
        if save:
            _save(intake.events, save)
        if as_json:
            print_details(intake, settings, end, as_json, None, whole)
        else:
            _print_reports(intake, settings, end, whole)


async def _read_history(settings: Settings, since: datetime, events: "OrderedEvents") -> None:
    from wakewatch.platforms.paperclip.database import connected
    from wakewatch.platforms.paperclip.tail import history

    async with connected(settings.paperclip) as database:
        companies = await database.companies(settings.paperclip.companies, strictly=True)
        with event_files.progress("Reading Paperclip", None) as advance:
            async for event in history(database, settings.paperclip, companies, since):
                events.add(cast(AnyInput, event))
                advance(1)


def _save(events: "OrderedEvents", path: Path) -> None:
    try:
        with path.open("wb") as file:
            file.writelines(event.to_json() + b"\n" for event in events)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def _print_reports(intake: "Intake", settings: Settings, end: float | None, whole: bool) -> None:
    from wakewatch.replay.comparison import comparison
    from wakewatch.replay.judging import review
    from wakewatch.replay.report import SHOWN, report

    policies, limit = ("default", "classic"), None if whole else SHOWN
    both = [settings.changed(rules={"policy": policy}) for policy in policies]
    events = event_files.tracked(intake.events, len(intake.events), "Judging")
    default, classic = review(events, *both, until=end, reject=intake.reject)
    out = console()
    out.print(report(default, limit=limit))
    if len(intake.events):
        out.line()
        out.print(comparison(default, classic, policies, limit=limit))


@app.command()
def follow(
    database_url: DatabaseUrl = None,
    company: Companies = None,
    broker: Broker = None,
    port: ProbePort = None,
    config: Config = None,
) -> None:
    """Publish Paperclip's events as they happen, from where the last follower stopped."""
    from wakewatch.platforms.paperclip.follow import run

    flags = {"database_url": database_url, "companies": company, "port": port}
    run_part(run, settings_from(config, broker).changed(paperclip=flags))


@app.command()
def convert(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="One TABLE.jsonl for each table.")],
    config: Config = None,
) -> None:
    """Print the events for a folder of exported tables. The status is 1 if a row was left out."""
    from wakewatch.platforms.paperclip import export

    problems: list[str] = []
    events = export.convert(folder, settings_from(config).paperclip.site, problems.append)
    sys.stdout.buffer.writelines(event.to_json() + b"\n" for event in events)
    for problem in problems:
        say(problem)
    raise typer.Exit(1 if problems else 0)


@app.command()
def grants(role: Annotated[str, typer.Argument(help="A PostgreSQL role.")] = "wakewatch") -> None:
    """Print the SQL that lets a role read the columns that wakewatch needs, and no others."""
    from wakewatch.platforms.paperclip import schema

    print(*schema.grants(role), sep="\n")
