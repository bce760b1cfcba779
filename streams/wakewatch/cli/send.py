"""`wakewatch send`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from wakewatch.cli import event_files
from wakewatch.cli.options import Broker, Config, settings_from

app = typer.Typer()


@app.command()
def send(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Events as JSON, gzipped or not. `-` is stdin."),
    ],
    broker: Broker = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help=event_files.UNTIL_HELP)] = None,
    config: Config = None,
) -> None:
    """Check files of events, and publish them in time order to their topics.

    The status is 1 if a record was rejected; the others are still sent.
    """
    kafka = settings_from(config, broker).kafka
    clock_end = event_files.clock_end(until)
    with event_files.new_intake() as intake:
        event_files.read_files(files, intake)
        asyncio.run(event_files.send_intake(kafka, intake, clock_end(intake)))
    raise typer.Exit(1 if intake.rejected else 0)
