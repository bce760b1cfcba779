"""Follows an OpenCode server and publishes its sessions' events, through restarts and outages."""

import asyncio
import time

import structlog
from aiokafka.errors import KafkaError

from wakewatch.kafka.clients import KafkaUnreachable
from wakewatch.kafka.publisher import Publisher, publisher
from wakewatch.kafka.store import Store, store
from wakewatch.kafka.topics import CURSORS
from wakewatch.platforms.digests import digest
from wakewatch.platforms.opencode import metrics
from wakewatch.platforms.opencode.api import Denied, Server, Unreadable, connected
from wakewatch.platforms.opencode.turns import Cursor
from wakewatch.platforms.opencode.watch import Batch, Watch
from wakewatch.serving.http import serve
from wakewatch.serving.probes import probe_app
from wakewatch.settings import Settings
from wakewatch.settings.opencode import OpenCodeSettings
from wakewatch_schemas import SourceHeartbeat
from wakewatch_schemas.events import new_identity

HEARTBEAT_EVERY = 60.0

log = structlog.get_logger()


class _Follower:
    """`trouble` is why sessions are not being followed just now, or None."""

    def __init__(self, settings: Settings) -> None:
        self.trouble: str | None = "starting"
        self._kafka = settings.kafka
        self._opencode = settings.opencode
        self._prefix = f"opencode/{digest(self._opencode.url, self._opencode.fleet)[:12]}/"
        self._has_read = False
        self._next_heartbeat = 0.0

    async def run(self, server: Server) -> None:
        while True:
            try:
                async with publisher(self._kafka) as out, store(self._kafka, CURSORS) as memory:
                    watch = Watch(self._opencode, self._restore(memory), time.time())
                    while True:
                        await self._look(server, watch, out, memory)
                        await asyncio.sleep(self._opencode.poll_every)
            except (KafkaError, KafkaUnreachable) as error:
                self._note_trouble("kafka", error)
                await asyncio.sleep(self._opencode.poll_every)

    async def _look(self, server: Server, watch: Watch, out: Publisher, memory: Store) -> None:
        try:
            async for batch in watch.look(server, time.time()):
                await self._commit(batch, out, memory)
        except Unreadable as error:
            if isinstance(error, Denied) and not self._has_read:
                raise  # a mistake in the set-up, which waiting will not mend
            self._note_trouble("server", error)
            await self._commit(batch := watch.blind(time.time()), out, memory)
            watch.accept(batch)
        else:
            if self.trouble:
                log.info("following OpenCode", url=self._opencode.url)
            self.trouble, self._has_read = None, True
            metrics.LAST_READ.set_to_current_time()
            metrics.OPEN_TURNS.set(sum(cursor.open for cursor in watch.cursors.values()))
        if not (self.trouble and self._opencode.always_on) and time.time() >= self._next_heartbeat:
            await out.publish([heartbeat(self._opencode)])
            self._next_heartbeat = time.time() + HEARTBEAT_EVERY

    async def _commit(self, batch: Batch, out: Publisher, memory: Store) -> None:
        """Events first: a crash between the two repeats them, under the same ids."""
        await out.publish(batch.events)
        await memory.write(
            {
                self._prefix + session: cursor.model_dump_json().encode() if cursor else None
                for session, cursor in batch.cursors.items()
            }
        )
        for event in batch.events:
            metrics.EVENTS.labels(event.type).inc()

    def _restore(self, memory: Store) -> dict[str, Cursor]:
        return {
            key.removeprefix(self._prefix): Cursor.model_validate_json(value)
            for key, value in memory.values.items()
            if key.startswith(self._prefix)
        }

    def _note_trouble(self, part: str, error: Exception) -> None:
        metrics.ERRORS.labels(part).inc()
        if self.trouble != (problem := str(error) or type(error).__name__):
            log.warning("OpenCode is not being followed just now", error=problem)
        self.trouble = problem


def heartbeat(opencode: OpenCodeSettings) -> SourceHeartbeat:
    """A promise to speak again. For a server that may be closed, it withdraws any earlier one."""
    return SourceHeartbeat.model_validate(
        {
            **new_identity(),
            "fleet": opencode.fleet,
            "producer": f"OpenCode at {opencode.url}"[:400],
            "every_seconds": min(max(HEARTBEAT_EVERY, opencode.poll_every), 86_400),
            "stopping": not opencode.always_on,
        }
    )


async def run(settings: Settings) -> None:
    """Follow until cancelled."""
    follower, opencode = _Follower(settings), settings.opencode
    probes = probe_app(ready=lambda: follower.trouble)
    async with connected(opencode) as server, asyncio.TaskGroup() as tasks:
        tasks.create_task(serve(probes, opencode.host, opencode.port))
        tasks.create_task(follower.run(server))
