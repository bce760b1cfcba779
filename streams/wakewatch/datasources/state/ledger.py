"""Keeps each source's record in a compacted topic, and publishes its events at least once."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import structlog
from aiokafka.errors import KafkaError
from pydantic import ValidationError

from wakewatch.datasources import metrics
from wakewatch.datasources.errors import StandingBy, Unavailable
from wakewatch.datasources.state.record import Change, SourceState
from wakewatch.kafka import topics
from wakewatch.kafka.clients import OUTAGE
from wakewatch.kafka.lease import Lease
from wakewatch.kafka.publisher import Publisher, publisher
from wakewatch.kafka.store import Store, store
from wakewatch.settings import UserError
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas.datasources import DATASOURCE_TYPES, AuditEntry, DatasourceEvent
from wakewatch_schemas.events import DatasourceChanged

PATIENCE = 25.0
"""Seconds that a caller waits for Kafka."""
LEASE_KEY = "/lease"
"""No source's id has a slash."""

_T = TypeVar("_T")
log = structlog.get_logger()


class Ledger:
    """It connects when first used, and again after Kafka has refused it.

    Of several, the one with the lease writes. The others follow what it stores.
    """

    def __init__(self, kafka: KafkaSettings) -> None:
        self.states: dict[str, SourceState] = {}
        self.loaded = False
        self.problem: str | None = "the data sources' state is not loaded yet"
        self._kafka = kafka
        self._clients: tuple[Store, Publisher, Lease] | None = None
        self._token = Lease.new_token()
        self._writing = False
        self._stored: dict[str, bytes] = {}
        self._exits = AsyncExitStack()
        self._turn = asyncio.Lock()
        self._work: asyncio.Task[Any] | None = None
        self._deadline = 0.0

    def state(self, source_id: str) -> SourceState:
        """The record as last stored. Read it; change it only through `change`."""
        return self.states.get(source_id) or SourceState(source_id=source_id)

    async def ready(self) -> None:
        """Return once a change could be stored. Raises `Unavailable`.

        Call it every second or so, since that is what keeps the lease, or takes it over.
        """
        await self._in_turn(self._writable)

    async def load(self) -> None:
        """Return once `states` can be read, whoever writes them. Raises `Unavailable`."""
        with suppress(StandingBy):
            await self.ready()

    async def change(self, source_id: str, edit: Callable[[Change], _T]) -> _T:
        """Edit a copy of the record and store it. If `edit` raises, nothing has happened."""

        async def work() -> _T:
            records = await self._writable()
            change = Change(self.state(source_id), datetime.now(UTC))
            outcome = edit(change)
            if change.state.outbox:
                # 1. The change and its events are one record, so a crash keeps both or neither.
                await records.write({source_id: change.state.to_bytes()})
                self.states[source_id] = change.state
                await self._empty_outbox(change.state)
            return outcome

        return await self._in_turn(work)

    async def close(self) -> None:
        """Let the change in hand finish, if Kafka answers, and disconnect."""
        if self._work:
            await asyncio.wait([self._work], timeout=3)
            self._work.cancel()
        if self._clients and self._writing:
            with suppress(TimeoutError, KafkaError):
                async with asyncio.timeout(2):
                    records, _, lease = self._clients
                    await records.refresh()
                    if lease.is_ours:
                        await lease.release()
        await self._disconnect()

    async def _empty_outbox(self, state: SourceState) -> None:
        records, inputs, _ = await self._connected()
        # 2. Publish. After a crash here the next start sends the same events, with the same ids.
        sent = [
            await inputs.producer.send(
                self._kafka.named(it.topic), it.model_dump_json().encode(), it.source_id.encode()
            )
            for it in state.outbox
            if isinstance(it, DatasourceEvent)
        ]
        changes = [it for it in state.outbox if isinstance(it, DatasourceChanged)]
        await asyncio.gather(*sent, inputs.publish(changes))
        for event in state.outbox:
            _report(event)
        # 3. Only now forget them.
        state.outbox = []
        await records.write({state.source_id: state.to_bytes()})

    async def _writable(self) -> Store:
        records, _, lease = await self._connected()
        term, is_ours = lease.term, await lease.hold()
        was_writing = self._writing and lease.term == term
        if not (was_writing and is_ours):
            stored = {key: raw for key, raw in records.values.items() if key != LEASE_KEY}
            self.states = {key: self._decoded(key, raw) for key, raw in stored.items()}
            self._stored, self.loaded = stored, True
        self._writing = is_ours
        if not is_ours:
            holder = lease.claim.process if lease.claim else "another process"
            raise StandingBy(f"{holder} checks the data sources; make changes on its board")
        if not was_writing:
            self._stored = {}
            for state in self.states.values():
                if state.outbox:
                    await self._empty_outbox(state)
        return records

    def _decoded(self, source_id: str, raw: bytes) -> SourceState:
        """A standby looks every second, and decodes only what has changed."""
        return (
            self.states[source_id] if self._stored.get(source_id) == raw else _read(source_id, raw)
        )

    async def _connected(self) -> tuple[Store, Publisher, Lease]:
        if self._clients is None:
            names = [topics.DATASOURCE_STATE, *(it.topic for it in DATASOURCE_TYPES.values())]
            await topics.ensure_topics(self._kafka, names)
            records = await self._exits.enter_async_context(store(self._kafka, names[0]))
            inputs = await self._exits.enter_async_context(publisher(self._kafka))
            self._clients = records, inputs, Lease(records, self._token, LEASE_KEY)
        return self._clients

    async def _disconnect(self) -> None:
        exits, self._exits, self._clients = self._exits, AsyncExitStack(), None
        self._writing = False
        with suppress(TimeoutError, KafkaError):
            async with asyncio.timeout(5):
                await exits.aclose()

    async def _in_turn(self, work: Callable[[], Awaitable[_T]]) -> _T:
        """A write that has begun is never abandoned, even by a caller who stops waiting.

        The producer holds it until the broker is back. Until then, later callers are refused.
        """
        async with self._turn:
            await self._finish("Kafka does not answer, so nothing was changed")
            self._deadline = asyncio.get_running_loop().time() + PATIENCE
            self._work = task = asyncio.create_task(self._attempt(work))
            await self._finish("Kafka does not answer; a change takes effect when it does")
            return task.result()

    async def _finish(self, otherwise: str) -> None:
        if self._work and not self._work.done():
            left = self._deadline - asyncio.get_running_loop().time()
            if not (await asyncio.wait([self._work], timeout=max(left, 0)))[0]:
                self.problem = "Kafka does not answer"
                raise Unavailable(otherwise)

    async def _attempt(self, work: Callable[[], Awaitable[_T]]) -> _T:
        try:
            outcome = await work()
        except StandingBy:
            self.problem = None
            raise
        except OUTAGE as error:
            # Whether the write landed is unknown, so the topic is read again before the next.
            self.problem = f"the data sources' state is out of reach: {error}"
            await self._disconnect()
            raise Unavailable(self.problem) from error
        self.problem = None
        return outcome


def _read(source_id: str, raw: bytes) -> SourceState:
    try:
        return SourceState.model_validate_json(raw)
    except ValidationError:
        raise UserError(
            f"cannot read the stored state of the data source {source_id!r}; "
            "if a later release wrote it, upgrade wakewatch"
        ) from None


def _report(event: DatasourceEvent | DatasourceChanged) -> None:
    if isinstance(event, AuditEntry):
        metrics.CHANGES.labels(event.action).inc()
        log.info(event.action, source=event.source_id, what=event.what, by=event.by)
    elif isinstance(event, DatasourceChanged):
        log.info(
            "data source changed", source=event.source_id, status=event.status, error=event.error
        )
