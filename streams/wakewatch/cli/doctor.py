"""`wakewatch doctor`."""

import asyncio
import json
from dataclasses import asdict

import typer

from wakewatch.cli.options import DEFAULT_CONFIG, AsJson, Broker, Config, settings_from
from wakewatch.destination import Finding
from wakewatch.serving.terminal import printable
from wakewatch.settings import UserError

app = typer.Typer()

_MARKS = {"ok": ("ok", "green"), "warning": ("warning", "yellow"), "failed": ("FAILED", "red")}


@app.command()
def doctor(config: Config = None, broker: Broker = None, as_json: AsJson = False) -> None:
    """Check the broker, topics, database, credentials and destinations, and say how to mend each.

    It changes nothing and notifies nobody. The exit status is 1 if a check has failed.
    """
    from wakewatch.cli.checkup import check_everything
    from wakewatch.serving.logs import configure_logs

    configure_logs()
    try:
        settings = settings_from(config, broker)
    except UserError as error:
        mend = "Correct it; docs/settings.md lists every setting. `wakewatch init` writes a file."
        findings = [Finding("settings", "failed", line, mend) for line in str(error).splitlines()]
    else:
        path = config or (DEFAULT_CONFIG if DEFAULT_CONFIG.is_file() else None)
        findings = asyncio.run(check_everything(settings, path))
    for finding in findings:
        if as_json:
            print(json.dumps(asdict(finding)))
        else:
            _show(finding)
    raise typer.Exit(any(finding.status == "failed" for finding in findings))


def _show(finding: Finding) -> None:
    mark, colour = _MARKS[finding.status]
    line = printable(f"{finding.subject}: {finding.detail}")
    typer.echo(f"{typer.style(mark.ljust(8), fg=colour)} {line}")
    for advice in finding.mend.splitlines():
        typer.echo(f"{'':8}   {printable(advice)}")
