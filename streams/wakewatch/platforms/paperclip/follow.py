"""Tails Paperclip's database and publishes its events, through restarts and outages."""

import asyncio
import time
from collections import Counter
from datetime import datetime, timedelta

import structlog
from aiokafka.errors import KafkaError

from wakewatch.kafka.clients import KafkaUnreachable
from wakewatch.kafka.publisher import Publisher, publisher
from wakewatch.kafka.store import Store, store
from wakewatch.kafka.topics import CURSORS
from wakewatch.platforms.paperclip import cursors, metrics
from wakewatch.platforms.paperclip.database import Database, Unreachable, connected
from wakewatch.platforms.paperclip.memory import CompanyMemory
from wakewatch.platforms.paperclip.rows import Rows
from wakewatch.platforms.paperclip.tail import STRIDE, Tail
from wakewatch.serving.http import serve
from wakewatch.serving.probes import probe_app
from wakewatch.settings import Settings, UserError
from wakewatch.settings.paperclip import PaperclipSettings
from wakewatch_schemas import Event, SourceHeartbeat
from wakewatch_schemas.events import new_identity
from wakewatch_schemas.fields import EARLIEST

log = structlog.get_logger()

OLDEST = timedelta(days=6)
"""The worker refuses an event that is over 7 days old."""
_LONGEST_HOLD = STRIDE / 2
_BATCH = 2000
_BATCH_PER_ISSUE = 100
"""The worker knows a repeat among an issue's last 128 events, and a crash may repeat a batch."""
_HEARTBEAT_EVERY = 60.0
_RETRY_AFTER = 2.0


class Follower:
    """Publishes what is new, and remembers how far it got."""

    def __init__(self, paperclip: PaperclipSettings, out: Publisher, memory: Store) -> None:
        self._paperclip = paperclip
        self._out = out
        self._memory = memory
        self._tails = cursors.restore(memory.values, paperclip)
        self._heartbeats: dict[str, float] = {}
        self._writing_since: dict[str, datetime] = {}
        self._last_poll = EARLIEST

    async def poll(self, database: Database) -> bool:
        """Read each company once. False if some history is still to be read."""
        # Asked before the snapshot, so a transaction that is no longer listed is in it.
        writers = await database.writers()
        async with database.snapshot() as now:
            companies = await database.companies(self._paperclip.companies)
        if not companies and self._last_poll == EARLIEST:
            log.warning("no company has issues yet", among=self._paperclip.companies or "all")
        self._writing_since = {it: self._writing_since.get(it, self._last_poll) for it in writers}
        self._last_poll = now
        # A row is dated from its transaction's start, so the cursor waits for one that is open.
        complete_to = max(min(self._writing_since.values(), default=now), now - _LONGEST_HOLD)

        for company_id in self._tails.keys() - companies.keys():
            await self._retire(self._tails.pop(company_id), now)
        for company_id, fleet in companies.items():
            tail = self._tails.get(company_id) or self._begin(company_id, fleet, now)
            tail.advance(now - OLDEST)
            rows = await tail.read(database, fleet)
            if (renamed := tail.mapping.company.fleet) != fleet:
                await self._out.publish([_heartbeat(renamed, stopping=True)])
            await self._publish(tail, rows, now)
            tail.advance(min(rows.until, complete_to))
        return all(tail.caught_up for tail in self._tails.values())

    def _begin(self, company_id: str, fleet: str, now: datetime) -> Tail:
        log.info("following a company", fleet=fleet)
        memory = CompanyMemory(fleet, now - timedelta(seconds=self._paperclip.look_back))
        return self._tails.setdefault(company_id, Tail(company_id, self._paperclip, memory))

    async def _retire(self, tail: Tail, now: datetime) -> None:
        """The company is gone or no longer wanted, so its issues and its silence mean nothing."""
        fleet = tail.mapping.company.fleet
        log.info("no longer following a company", fleet=fleet)
        tail.caught_up = False  # which spares it one more heartbeat
        await self._publish(tail, Rows(fleet, now, now, deleted=list(tail.mapping.issues)), now)
        await self._out.publish([_heartbeat(fleet, stopping=True)])
        await self._memory.write({cursors.key_of(tail.company_id): None})

    async def _publish(self, tail: Tail, rows: Rows, now: datetime) -> None:
        batch: list[Event] = []
        counts: Counter[str] = Counter()
        for events in tail.events(rows, not_before=now - OLDEST):
            batch += events
            counts.update(event.issue_id for event in events)
            if len(batch) >= _BATCH or counts[events[0].issue_id] >= _BATCH_PER_ISSUE:
                await self._commit(tail, batch)
                batch, counts = [], Counter()
        if tail.caught_up and time.monotonic() >= self._heartbeats.get(rows.fleet, 0):
            self._heartbeats[rows.fleet] = time.monotonic() + _HEARTBEAT_EVERY
            batch.append(_heartbeat(rows.fleet))
        if batch or tail.mapping.changed:
            await self._commit(tail, batch)

    async def _commit(self, tail: Tail, events: list[Event]) -> None:
        """Publish, so that a crash loses nothing. Then remember, so that nothing is repeated.

        A shutdown waits for both. Only a kill between them repeats the batch, with the same ids.
        """

        async def both() -> None:
            await self._out.publish(events)
            await self._memory.write(cursors.changes_of(tail))

        task = asyncio.create_task(both())
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            await asyncio.wait([task], timeout=10)
            task.cancel()
            raise
        for event in events:
            metrics.EVENTS.labels(event.type).inc()


def _heartbeat(fleet: str, stopping: bool = False) -> Event:
    fields = {"fleet": fleet, "producer": "paperclip", "every_seconds": _HEARTBEAT_EVERY}
    return SourceHeartbeat.model_validate(new_identity() | fields | {"stopping": stopping})


class _Service:
    """Keeps a follower connected."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._trouble: str | None = "starting"
        self._read_at: float | None = None

    def trouble(self) -> str | None:
        stale = self._read_at and time.time() - self._read_at > 2 * _HEARTBEAT_EVERY
        return self._trouble or ("no reading has finished lately" if stale else None)

    async def run(self) -> None:
        """After trouble with Kafka, only the stored memory tells what was published."""
        kafka = self._settings.kafka
        while True:
            try:
                async with publisher(kafka) as out, store(kafka, CURSORS) as memory:
                    await self._read(Follower(self._settings.paperclip, out, memory))
            except (KafkaError, KafkaUnreachable) as error:
                await self._wait_out("kafka", error)

    async def _read(self, follower: Follower) -> None:
        paperclip = self._settings.paperclip
        while True:
            try:
                async with connected(paperclip) as database:
                    while True:
                        if await follower.poll(database):
                            self._note_success()
                            await asyncio.sleep(paperclip.poll_every)
            except UserError as error:
                if not (self._read_at or isinstance(error, Unreachable)):
                    raise  # a mistake in the set-up, which waiting will not mend
                await self._wait_out("database", error)

    def _note_success(self) -> None:
        if self._trouble:
            log.info("up to date with Paperclip")
        self._trouble, self._read_at = None, time.time()
        metrics.LAST_READ.set(self._read_at)

    async def _wait_out(self, part: str, error: Exception) -> None:
        metrics.ERRORS.labels(part).inc()
        if str(error) != self._trouble:
            log.error("the follower is waiting, and will catch up", error=str(error))
        self._trouble = str(error)
        await asyncio.sleep(_RETRY_AFTER)


async def run(settings: Settings) -> None:
    """Follow until cancelled."""
    service, paperclip = _Service(settings), settings.paperclip
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(serve(probe_app(ready=service.trouble), paperclip.host, paperclip.port))
        tasks.create_task(service.run())
