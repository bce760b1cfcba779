"""The shapes and phrases that the report, the comparison and the timeline share."""

from collections.abc import Iterator
from datetime import UTC, datetime

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.text import Text

from wakewatch.aliases import moved
from wakewatch.health.wording import listed
from wakewatch.replay.findings import Findings, Problem, Spend
from wakewatch.serving.terminal import cost, counted, printable, stamp
from wakewatch.settings.base import spell_duration

STYLES = {
    "high": "bold red",
    "medium": "bold yellow",
    "zombie": "red",
    "stalled": "yellow",
    "working": "green",
    "resolved": "green",
}


class Entry:
    """A label, and beside it lines that wrap under themselves. No line is padded with spaces."""

    def __init__(self, label: Text | str, *lines: Text | str, indent: int) -> None:
        self._label = Text.assemble(label, " " * max(1, indent - cell_len(str(label))))
        self._lines = [Text.assemble(line) for line in lines if line]
        self._indent = indent

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        label = self._label if self._indent else Text()
        for line in self._lines:
            for row in line.wrap(console, max(20, options.max_width - label.cell_len)):
                row.rstrip()
                yield Text.assemble(label, row)
                label = Text(" " * self._indent)


def paragraph(*parts: str | tuple[str, str]) -> Entry:
    """Wrapped text, from plain or styled parts."""
    return Entry("", Text.assemble(*parts), indent=0)


def styled(word: str) -> Text:
    """A state or a severity, in its colour."""
    return Text(word, STYLES.get(word.lower(), ""))


def spelt(spend: Spend) -> str:
    """Such as "12 runs, 18,000 tokens and $0.24", leaving out what is zero."""
    amounts = [
        counted(spend.runs, "run") if spend.runs else "",
        counted(spend.tokens, "token") if spend.tokens else "",
        cost(spend.cost_usd, spend.estimated) if spend.cost_usd else "",
    ]
    return listed([amount for amount in amounts if amount]) or "nothing"


def when(moment: datetime, context: datetime | None) -> str:
    """A time, with its date unless that is the context's."""
    same_day = context and context.astimezone(UTC).date() == moment.astimezone(UTC).date()
    return stamp(moment, date=not same_day)


def extent(findings: Findings) -> str:
    """What was replayed."""
    start, end = findings.start, findings.end
    if not (start and end):
        return "No events"
    return (
        f"{counted(findings.events, 'event')} on {counted(len(findings.names), 'issue')} "
        f"over {spell_duration((end - start).total_seconds())} from {stamp(start)} UTC"
    )


def subject(problem: Problem, findings: Findings) -> str:
    """The issue's name, or the fleet's."""
    raised = problem.latest
    if raised.issue_id is None:
        return printable(f"fleet {raised.fleet}", 60)
    name = findings.name_of((raised.fleet, raised.issue_id))
    return printable(raised.identifier or name, 60)


moved(__name__, "wakewatch.health.wording")
