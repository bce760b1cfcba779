"""`wakewatch silence`."""

import json
from typing import Annotated

import typer

from wakewatch.cli.api import BoardApi, BoardUrl, By, Fleet, segment, who
from wakewatch.cli.options import AsJson, Config, settings_from
from wakewatch.serving.terminal import console, printable, say
from wakewatch.settings import UserError

app = typer.Typer()


@app.command()
def silence(
    issue: Annotated[str | None, typer.Argument(help="An issue's id or identifier.")] = None,
    agent: Annotated[str | None, typer.Option(help="An agent's id or name.")] = None,
    cause: Annotated[str | None, typer.Option(help="A cause, such as crash_loop.")] = None,
    fleet: Fleet = None,
    duration: Annotated[str, typer.Option("--for", help="How long, like 30m, 4h or 7d.")] = "1h",
    reason: Annotated[str | None, typer.Option("--reason", "-m", help="Why. Required.")] = None,
    by: By = None,
    show: Annotated[bool, typer.Option("--list", help="List the silences in force.")] = False,
    lift: Annotated[str | None, typer.Option(metavar="ID", help="End that silence now.")] = None,
    as_json: AsJson = False,
    board: BoardUrl = None,
    config: Config = None,
) -> None:
    """Hold back, for a time, the delivery of escalations that match all that you name."""
    from wakewatch.web import text

    api = BoardApi(settings_from(config), board)
    matchers = {"issue_id": issue, "agent_id": agent, "cause": cause, "fleet": fleet}
    if [any(matchers.values()), show, bool(lift)].count(True) != 1:
        raise UserError("name an issue, --agent, --cause or --fleet; or give --list, or --lift ID")
    if lift:
        api.delete(f"/silences/{segment(lift)}")
        say(f"Lifted silence {lift}.")
        return
    if show:
        pages = list(api.pages("/silences", limit=1000))
        silences = [it for page in pages for it in page["items"]]
        if pages[0]["freshness"]["cause"] in ("loading", "broker"):
            raise UserError(printable(pages[0]["freshness"]["message"]))
        if not silences:
            say("No silence is in force.")
    elif not reason:
        raise UserError('say why, for whoever finds the silence: --reason "..."')
    else:
        asked = {"by": who(by), "reason": reason, "duration": duration}
        silences = [api.post("/silences", matchers | asked)]
    for it in silences:
        if as_json:
            print(json.dumps(it))
        else:
            console().print(text.silence_entry(it))
