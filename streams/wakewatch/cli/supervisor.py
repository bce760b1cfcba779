"""`wakewatch supervisor`. It talks to Kafka alone, so the kill switch works with the board down."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated

import typer
from pydantic import ValidationError

from wakewatch.cli.api import By, who
from wakewatch.cli.options import AsJson, Broker, Config, settings_from
from wakewatch.serving.logs import configure_logs
from wakewatch.serving.terminal import printable, stamp
from wakewatch.settings import Settings, UserError
from wakewatch.settings.base import parse_duration
from wakewatch.settings.loading import describe
from wakewatch_schemas import Decision, decode_output, topics
from wakewatch_schemas.control import KillSwitch

app = typer.Typer(help="The supervisor's kill switch, and its audit.", no_args_is_help=True)

Reason = Annotated[str, typer.Option("--reason", help="Why, for the record.")]


@app.command()
def stop(reason: Reason = "", by: By = None, config: Config = None, broker: Broker = None) -> None:
    """Throw the kill switch: no command is carried out, even one already on the topic."""
    asyncio.run(_switch(_settings(config, broker), _statement(True, by, reason)))
    print("Stopped. Escalations are still delivered. Undo it with `wakewatch supervisor resume`.")


@app.command()
def resume(
    reason: Reason = "", by: By = None, config: Config = None, broker: Broker = None
) -> None:
    """Release the kill switch. The commands that it stopped stay undone."""
    was_stopped = asyncio.run(_switch(_settings(config, broker), _statement(False, by, reason)))
    print("Resumed." if was_stopped else "It was not stopped.")


@app.command()
def status(config: Config = None, broker: Broker = None, as_json: AsJson = False) -> None:
    """Show the kill switch, the stage in these settings, and the latest decision."""
    settings = _settings(config, broker)
    switch = asyncio.run(_kill_switch(settings))
    latest = next(iter(asyncio.run(_decisions(settings, lambda _: True, 1))), None)
    stopped, supervisor = bool(switch and switch.engaged), settings.supervisor
    if as_json:
        facts = {
            "stopped": stopped,
            "kill_switch": switch and switch.model_dump(mode="json"),
            "stage": supervisor.stage,
            "act_on": list(supervisor.act_on),
            "latest_decision": latest and latest.model_dump(mode="json"),
        }
        print(json.dumps(facts))
        return
    thrown = "never thrown"
    if switch:
        state = "ENGAGED" if stopped else "released"
        thrown = f"{state} by {switch.by} at {stamp(switch.time)} UTC"
        thrown += f": {switch.reason}" if switch.reason else ""
    classes = f" ({', '.join(supervisor.act_on)})" if supervisor.stage == "named" else ""
    print(f"Kill switch:      {printable(thrown)}")
    print(f"Stage:            {supervisor.stage}{printable(classes)}")
    print(f"Latest decision:  {_line(latest) if latest else 'none'}")


@app.command()
def audit(
    issue: Annotated[str | None, typer.Option(help="Only this issue id.")] = None,
    fleet: Annotated[str | None, typer.Option(help="Only this fleet.")] = None,
    since: Annotated[str | None, typer.Option(help="Only this far back, such as 2h.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="Only the latest so many; 0 for all.")] = 100,
    config: Config = None,
    broker: Broker = None,
    as_json: AsJson = False,
) -> None:
    """Print the supervisor's decisions, oldest first. A decision to do nothing is one too."""
    try:
        earliest = time.time() - parse_duration(since) if since else 0.0
    except ValueError as error:
        raise UserError(f"--since: {error}") from None

    def wanted(it: Decision) -> bool:
        recent = it.time.timestamp() >= earliest
        return recent and issue in (None, it.issue_id) and fleet in (None, it.fleet)

    decisions = asyncio.run(_decisions(_settings(config, broker), wanted, limit))
    for decision in decisions:
        print(decision.to_json().decode() if as_json else _line(decision))
    if not (decisions or as_json):
        print("No decisions.")


def _settings(config: Config, broker: Broker) -> Settings:
    configure_logs()  # or the Kafka client prints its own complaints beside ours
    return settings_from(config, broker)


def _statement(engaged: bool, by: str | None, reason: str) -> KillSwitch:
    try:
        return KillSwitch(time=datetime.now(UTC), by=who(by), reason=reason, engaged=engaged)
    except ValidationError as error:
        raise UserError(f"--{describe(error.errors()[0], KillSwitch)}") from None


async def _switch(settings: Settings, switch: KillSwitch) -> bool:
    """Gives whether it was engaged before."""
    from wakewatch.kafka.control import control_topic

    async with control_topic(settings.kafka) as topic:
        before = topic.controls.kill_switch
        # Saying the same again keeps who and when, and reaches a supervisor that missed it.
        unchanged = before is not None and before.engaged == switch.engaged
        if before or switch.engaged:
            await topic.say(before if before and unchanged else switch)
        return bool(before and before.engaged)


async def _kill_switch(settings: Settings) -> KillSwitch | None:
    from wakewatch.kafka.control import control_topic

    async with control_topic(settings.kafka) as topic:
        return topic.controls.kill_switch


async def _decisions(
    settings: Settings, wanted: Callable[[Decision], bool], limit: int
) -> list[Decision]:
    """The latest of those that are wanted, each once."""
    from wakewatch.kafka.reading import reader

    latest: deque[Decision] = deque(maxlen=limit or None)
    seen: set[str] = set()
    async with reader(settings.kafka, [topics.AUDIT]) as source:
        async for record in source.to_end():
            try:
                output = decode_output(record.value or b"")
            except ValueError:
                typer.echo(f"wakewatch: cannot read audit record {record.offset}", err=True)
                continue
            if isinstance(output, Decision) and output.id not in seen and wanted(output):
                seen.add(output.id)
                latest.append(output)
    return list(latest)


def _line(it: Decision) -> str:
    about = f"{it.fleet}/{it.issue_id}" if it.issue_id else it.fleet
    notes = [it.cause, it.attempt and f"attempt {it.attempt}", it.dry_run and "dry run"]
    notes += [it.cost_usd is not None and f"${it.cost_usd:,.2f} spent"]
    notes += [
        it.cost_after_usd is not None and f"${it.cost_after_usd:,.2f} since the first command"
    ]
    said = ", ".join(str(note) for note in notes if note)
    return printable(f"{stamp(it.time)} UTC  {about}  {it.decision} ({said}): {it.reason}")
