"""`wakewatch triage`."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from wakewatch.cli.options import Config, settings_from
from wakewatch.serving.terminal import say
from wakewatch.settings import Settings
from wakewatch.verdicts.sessions import Answer, Session, Unreadable, read_session
from wakewatch.verdicts.triage import decide
from wakewatch_schemas import Rejected

app = typer.Typer()

_Reconsider = Callable[[Session, Answer], Awaitable[Answer]]


@app.command()
def triage(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Sessions, as JSON Lines. - is standard input.")
    ],
    tier: Annotated[int, typer.Option(min=1, max=2, help="Stop after this tier.")] = 2,
    config: Config = None,
) -> None:
    """Say of each session whether it has finished, has stopped for good, or neither for certain."""
    if not asyncio.run(_print_verdicts(file, settings_from(config), tier)):
        raise typer.Exit(1)


async def _print_verdicts(file: Path, settings: Settings, tier: int) -> bool:
    """One line for each record, in order. False if any could not be read."""
    from wakewatch.replay.files import records_of

    all_read = True
    async with _model(settings, tier) as reconsider:
        for origin, record in records_of(file):
            try:
                if isinstance(record, Rejected):
                    raise Unreadable(record.detail)
                session = read_session(record)
            except Unreadable as error:
                all_read = False
                say(f"{origin}: {error}")
                if error.is_session:
                    _print(error.session_id, Answer("escalate", f"It cannot be read: {error}."))
                continue
            answer = decide(session, settings.triage, tier=tier)
            _print(session.session_id, await reconsider(session, answer) if reconsider else answer)
    return all_read


def _print(session_id: str | None, answer: Answer) -> None:
    print(json.dumps({"session_id": session_id, **answer._asdict()}), flush=True)


@asynccontextmanager
async def _model(settings: Settings, tier: int) -> AsyncIterator[_Reconsider | None]:
    if tier == 1 or not settings.model.base_url:
        yield None
        return
    from wakewatch.models.judge import Budget, Judge
    from wakewatch.serving.chat import chat

    @cache
    def say_once(problem: str) -> None:
        say(f"warning: {problem}, so sessions stay at escalate")

    async with chat(settings.model) as client:
        budget = Budget(settings.model.calls_per_hour)
        yield Judge(client, budget, settings.triage, say_once).reconsider
