"""`wakewatch replay`."""

import asyncio
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wakewatch.cli import event_files
from wakewatch.cli.options import AsJson, Broker, Config, settings_from
from wakewatch.serving.terminal import console, counted, say
from wakewatch.settings import Settings, UserError
from wakewatch_schemas import Decision

if TYPE_CHECKING:
    from wakewatch.replay.intake import Intake

app = typer.Typer()


class Policy(StrEnum):
    """The choices of `--policy`."""

    DEFAULT = "default"
    CLASSIC = "classic"


@app.command()
def replay(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH...", help=event_files.PATHS_HELP),
    ] = None,
    as_json: AsJson = False,
    audit: Annotated[
        bool, typer.Option("--audit", help="With --json, the supervisor's decisions too.")
    ] = False,
    policy: Annotated[
        Policy | None, typer.Option(case_sensitive=False, help="In place of rules.policy.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help=event_files.UNTIL_HELP)] = None,
    explain: Annotated[
        str | None, typer.Option(metavar="ISSUE", help="That issue's timeline, with the rules.")
    ] = None,
    compare: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What these other settings would change.")
    ] = None,
    whole: Annotated[bool, typer.Option("--all", help="Leave nothing out of long lists.")] = False,
    broker: Broker = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="AGE|TIME", help="Replay the topics from then on, such as 7d."),
    ] = None,
    config: Config = None,
) -> None:
    """Judge files, folders or the topics' history, and report what would have been escalated.

    Nothing is published. The status is 1 if a record was rejected; the others are still judged.
    """
    from wakewatch.core import IssueStage
    from wakewatch.replay.comparison import comparison
    from wakewatch.replay.judging import review
    from wakewatch.replay.report import SHOWN, advice, report

    if bool(files) == bool(broker or since):
        raise UserError(
            "give either files or folders (`-` for standard input), or --since 7d to replay the "
            "topics of --broker"
        )
    if compare and (as_json or explain):
        raise UserError("--compare is a report of its own, so it takes no --json or --explain")
    chosen = {"policy": policy and policy.value}
    settings = settings_from(config, broker).changed(rules=chosen)
    other = settings_from(compare) if compare else None
    if other and "policy" not in other.rules.model_fields_set:
        other = other.changed(rules=chosen)
    clock_end = event_files.clock_end(until)

    with event_files.new_intake() as intake:
        if not other:  # whose plugins may read an event that ours cannot
            intake.admit = IssueStage(settings).admit
        if files:
            from wakewatch.cli.reading import Reading

            Reading(settings, intake).read(files)
        else:
            _read_topics(settings, since, intake)
        end, limit = clock_end(intake), None if whole else SHOWN
        events = event_files.tracked(intake.events, len(intake.events), "Judging")
        if as_json or explain:
            print_details(intake, settings, end, as_json, explain, whole, audit)
        elif other:
            labels = (config.name if config else "current settings", str(compare and compare.name))
            ours, theirs = review(events, settings, other, until=end, reject=intake.reject)
            console().print(comparison(ours, theirs, labels, limit=limit))
        else:
            [findings] = review(events, settings, until=end, reject=intake.reject)
            console().print(report(findings, limit=limit), advice(findings, ran_on=end is not None))
    if intake.rejected:
        if not as_json:
            say(f"{counted(intake.rejected, 'record')} rejected, as listed above.")
        raise typer.Exit(1)


def print_details(
    intake: "Intake",
    settings: Settings,
    end: float | None,
    as_json: bool,
    explain: str | None,
    whole: bool,
    audit: bool = False,
) -> None:
    """What `--json` and `--explain` print in place of a report."""
    if as_json:
        _print_outputs(intake, explain, settings, end, audit)
    elif explain:
        _print_timelines(intake, explain, settings, end, whole)


def _read_topics(settings: Settings, since: str | None, intake: "Intake") -> None:
    from wakewatch.replay.history import read_history
    from wakewatch.serving.logs import configure_logs

    configure_logs()
    with event_files.progress("Reading", None) as advance:
        start = event_files.start_of(since) if since else 0
        asyncio.run(read_history(settings.kafka, start, intake, advance))


def _issues(intake: "Intake", name: str) -> dict[tuple[str, str], str]:
    from wakewatch.replay.timeline import find_issues

    return find_issues(event_files.tracked(intake.events, len(intake.events), "Searching"), name)


def _print_outputs(
    intake: "Intake", name: str | None, settings: Settings, end: float | None, audit: bool
) -> None:
    from wakewatch.replay.judging import outputs_of
    from wakewatch.replay.timeline import concerns

    issues = _issues(intake, name) if name else {}
    shown = not sys.stdout.isatty()
    events = event_files.tracked(intake.events, len(intake.events), "Judging", shown=shown)
    for output in outputs_of(events, settings, end, intake.reject):
        wanted = audit or not isinstance(output, Decision)
        if wanted and (not issues or any(concerns(output, issue) for issue in issues)):
            sys.stdout.buffer.write(output.to_json() + b"\n")
    sys.stdout.buffer.flush()


def _print_timelines(
    intake: "Intake", name: str, settings: Settings, end: float | None, whole: bool
) -> None:
    from wakewatch.replay.judging import unheard
    from wakewatch.replay.timeline import steps_of, timeline

    out = console()
    for number, (issue, heading) in enumerate(_issues(intake, name).items()):
        out.line(bool(number))
        steps = steps_of(intake.events, settings, end, issue, unheard if number else intake.reject)
        for line in timeline(heading, steps, whole=whole):
            out.print(line)
