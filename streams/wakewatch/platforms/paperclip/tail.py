"""Walks through one company's tables, a span at a time, for a backtest or for the follower."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime, timedelta

from wakewatch.platforms.paperclip import metrics
from wakewatch.platforms.paperclip.commits import Workspaces
from wakewatch.platforms.paperclip.database import Database
from wakewatch.platforms.paperclip.mapping import Mapping
from wakewatch.platforms.paperclip.memory import CompanyMemory, IssueMemory
from wakewatch.platforms.paperclip.rows import Rows
from wakewatch.settings.paperclip import PaperclipSettings
from wakewatch_schemas import Event

STRIDE = timedelta(hours=1)
"""The most history that is read, and held in memory, at once."""
_SWEEP_EVERY = timedelta(minutes=1)


class Tail:
    """One company's place in its tables."""

    def __init__(
        self,
        company_id: str,
        paperclip: PaperclipSettings,
        company: CompanyMemory,
        issues: dict[str, IssueMemory] | None = None,
    ) -> None:
        self.company_id = company_id
        self.mapping = Mapping(company, paperclip.site, issues)
        self.caught_up = False
        """Whether the latest reading reached the database's present."""
        self._overlap = timedelta(seconds=paperclip.overlap)
        self._workspaces = Workspaces(paperclip)
        self._swept_at: datetime | None = None

    async def read(self, database: Database, fleet: str) -> Rows:
        """The next span, which begins a little before the cursor."""
        mapping, read_to = self.mapping, self.mapping.company.read_to
        with metrics.READ_SECONDS.time():
            async with database.snapshot() as now:
                rows = Rows(fleet, read_to - self._overlap, min(now, read_to + STRIDE))
                at_present = rows.until == now
                sweep = self._swept_at is None or (
                    at_present and now - self._swept_at >= _SWEEP_EVERY
                )
                await database.fill(
                    rows, self.company_id, mapping.issues, mapping.open_runs(), sweep
                )
        self.caught_up = at_present
        self._swept_at = rows.until if sweep else self._swept_at
        rows.commits = await self._workspaces.commits_of(rows)
        return rows

    def events(self, rows: Rows, not_before: datetime) -> Iterator[list[Event]]:
        """The events of each new fact. One about something older is dated `not_before`."""
        for events in self.mapping.read(rows):
            for event in events:
                event.time = max(event.time, not_before)
            yield events

    def advance(self, to: datetime) -> None:
        """Move the cursor, which never goes back."""
        self.mapping.company.read_to = max(self.mapping.company.read_to, to)


async def history(
    database: Database, paperclip: PaperclipSettings, companies: dict[str, str], since: datetime
) -> AsyncIterator[Event]:
    """What a follower would have published from then until now, a company after another."""
    for company_id, fleet in companies.items():
        start = max(since, await database.began(company_id) or since)
        tail = Tail(company_id, paperclip, CompanyMemory(fleet, start))
        while not tail.caught_up:
            rows = await tail.read(database, fleet)
            for events in tail.events(rows, not_before=since):
                for event in events:
                    yield event
            tail.advance(rows.until)
