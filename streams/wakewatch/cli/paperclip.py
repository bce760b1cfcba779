"""`wakewatch paperclip`: backtest, follow or convert a Paperclip's tables."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wakewatch.cli.options import Config, settings_from

app = typer.Typer(no_args_is_help=True)


@app.callback()
def _group() -> None:
    """Watch a Paperclip, through its database."""


@app.command()
def convert(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="One TABLE.jsonl for each table.")],
    config: Config = None,
) -> None:
    """Print the events for a folder of exported tables."""
    from wakewatch.platforms.paperclip import export

    problems: list[str] = []
    events = export.convert(folder, settings_from(config).paperclip.site, problems.append)
    sys.stdout.buffer.writelines(event.to_json() + b"\n" for event in events)
    for problem in problems:
        print(problem, file=sys.stderr)
    raise typer.Exit(1 if problems else 0)
