"""Faust, and everything that we know of its insides and of aiokafka's.

Faust runs the consumer group, keeps an issue partition's topics and changelog on one worker, and
leads the recovery of its tables. What it would do one record at a time is done here by the fetch:
its fetcher is idle, `Engine.fetch` hands whole fetches over, and `Engine.recover` feeds the tables
in bulk. `tests/runtime/test_engine.py` fails when an upgrade changes what this relies on.
"""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import faust
import msgspec
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.errors import KafkaError, ProducerClosed
from faust.app.base import BootStrategy
from faust.stores import memory
from faust.tables import Table, TableManager
from faust.transport.drivers import aiokafka as driver
from mode.threads import WorkerThread

from wakewatch.core.packed import Packed
from wakewatch.harness.running import cancel
from wakewatch.kafka import clients
from wakewatch.kafka.failover import fail_over
from wakewatch.runtime.cursor import Fetched
from wakewatch.runtime.names import GROUP
from wakewatch.settings import Settings

_T = TypeVar("_T")
_FETCH_SECONDS = 1.0
_PARTITION_BYTES, _FETCH_BYTES = 4 << 20, 24 << 20
"""In a backlog, the more of an issue's events come in one fetch, the less each costs."""
_STOP_SECONDS = 3.0


class Owner(Protocol):
    """Whoever does the work of the tables' partitions. A place here is a changelog's."""

    async def claim(self, places: list[TopicPartition]) -> None:
        """These are about to be recovered."""

    async def pause(self) -> None:
        """A rebalance begins, and waits for this to return."""

    def lose(self, place: TopicPartition) -> None:
        """It has gone to another worker."""


class Engine:
    """One membership of the group. It cannot be started twice."""

    def __init__(
        self, settings: Settings, sources: Iterable[str], changelogs: Iterable[str], owner: Owner
    ) -> None:
        self.settings = settings
        self.owner = owner
        self.recovered: dict[TopicPartition, Packed] = {}
        """The tables' partitions that are being recovered, until `hand_over`."""
        self.handed_over: set[TopicPartition] = set()
        self.joined_in = -1
        """The rebalance, as Faust counts them, that gave us our assignment."""
        self.bounded_in: int | None = None
        """The group generation for which Faust knows how much there is to recover."""
        self._sought: tuple[object, dict[TopicPartition, int]] = None, {}
        """The assignment, and where the last fetch of each of its partitions ended."""
        self._app: Any = _App(
            settings.kafka.named(GROUP),
            canonical_url="http://wakewatch",  # The same after a restart, for static membership.
            store="memory://",
            Table=_Table,
            TableManager=_Tables,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            stream_wait_empty=False,
            broker_request_timeout=settings.worker.session_timeout + 60,
            broker_session_timeout=settings.worker.session_timeout + 60,
            loop=asyncio.get_running_loop(),
        )
        self._app.engine = self
        self._app.topics.add(self._app.topic(*sources, acks=False))
        for name in changelogs:
            self._app.Table(name, changelog_topic=self._app.topic(name, acks=False))

    def start(self) -> None:
        """Begin to join the group. Faust's logs are silenced, since its failures are raised."""
        for name in ("faust", "mode", __name__):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._starting = asyncio.create_task(self._app.start())

    async def stop(self) -> None:
        """Leave the group, as far as the broker can be reached. It may be called at any moment."""
        stopping = asyncio.create_task(self._stop())
        try:
            await asyncio.shield(stopping)
        finally:
            await stopping  # Cut short, it would leave the consumer's thread in the group.

    @property
    def generation(self) -> int | None:
        """The group's generation, or None while our part in it is being decided."""
        app = self._app
        joined = self.joined_in == app.rebalancing_count
        return self.bounded_in if joined and self.bounded_in == app.consumer_generation_id else None

    async def recover(self) -> int | None:
        """Take one step towards whole tables. Gives the records read, or None once whole."""
        if self._app.crashed:
            raise self._app.crash_reason
        if self._starting.done():
            self._starting.result()
        recovery = self._app.tables.recovery
        if self.generation is not None:
            behind = [place for place, left in recovery.active_remaining().items() if left > 0]
            if behind:  # One at a time, since the memory that a fetch takes is never given back.
                return await self._read_changelogs(recovery.active_offsets, behind[:1])
            if not self._app.rebalancing:
                return None
            recovery.signal_recovery_end.set()
        await asyncio.sleep(0.02)
        return 0

    def hand_over(self) -> dict[TopicPartition, Packed]:
        """The records of each newly recovered partition, which we then keep no copy of."""
        tables, self.recovered = self.recovered, {}
        self.handed_over.update(tables)
        return tables

    async def fetch(self, positions: Mapping[TopicPartition, int]) -> dict[TopicPartition, Fetched]:
        """Read on from those positions. Gives nothing if a rebalance comes between."""
        generation = self.generation
        fetched = await self._in_thread(lambda it: self._fetch(it, positions, generation))
        if generation == self.generation:
            return fetched
        self._sought = None, {}
        return {}

    async def commit_offsets(self, offsets: Mapping[TopicPartition, int]) -> bool:
        """Tell the group how far we are, if it listens. Only tools that show lag rely on it."""
        with suppress(KafkaError, TimeoutError):
            await asyncio.wait_for(self._in_thread(lambda it: it.commit(dict(offsets))), 3)
            return True
        return False

    async def _stop(self) -> None:
        await cancel(self._starting)
        await self._app.consumer._thread.stop()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._app.stop(), _STOP_SECONDS)

    async def _read_changelogs(self, offsets: Any, behind: list[Any]) -> int:
        positions = {TopicPartition(*place): offsets[place] + 1 for place in behind}
        fetches = await self.fetch(positions)
        for place, (records, position) in fetches.items():
            apply_changelog(self.recovered[place], records)
            offsets[place] = position - 1
        return sum(len(fetched.records) for fetched in fetches.values())

    async def _fetch(
        self, consumer: Any, positions: Mapping[TopicPartition, int], generation: int | None
    ) -> dict[TopicPartition, Fetched]:
        """Partitions are paused between calls: no long poll costs CPU or delays the next one."""
        if generation is None or generation != self.generation:
            return {}
        assignment = consumer._subscription.subscription.assignment
        if self._sought[0] is not assignment:
            self._sought = assignment, {}
            consumer.pause(*assignment.tps)
        sought = self._sought[1]
        for place, position in positions.items() - sought.items():
            consumer.seek(place, position)
            sought[place] = position
        consumer.resume(*positions)
        batches = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(2 * _FETCH_SECONDS):  # A rebalance would block it.
                wait = _FETCH_SECONDS * 1000 if positions else 0
                batches = await consumer.getmany(*positions, timeout_ms=wait)
        if not assignment.active:
            return {}
        consumer.pause(*positions)
        states = {place: assignment.state_value(place) for place in positions}
        reached = {place: it.position for place, it in states.items() if it.has_valid_position}
        sought |= reached
        return {place: Fetched(batches.get(place, []), end) for place, end in reached.items()}

    async def _in_thread(self, work: Callable[[Any], Coroutine[Any, Any, _T]]) -> _T:
        thread = self._app.consumer._thread
        running = asyncio.run_coroutine_threadsafe(work(thread._consumer), thread.thread_loop)
        return await asyncio.wrap_future(running)


def apply_changelog(table: MutableMapping[bytes, bytes], records: Iterable[ConsumerRecord]) -> None:
    """Bring a table up to date. A record with no value deletes its key."""
    for record in records:
        if record.value is None:
            table.pop(record.key, None)
        else:
            table[record.key] = record.value


async def discard(producer: AIOKafkaProducer) -> None:
    """Close a producer without flushing it, which would never end while the broker is down."""
    sending = producer._sender.sender_task
    while sending and not sending.done():
        sending.cancel()
        await asyncio.wait([sending], timeout=0.1)
    producer._message_accumulator.fail_all(ProducerClosed())
    await producer.stop()


class _Record(msgspec.Struct, gc=False):
    """As much of a `ConsumerRecord` as a worker reads, at a fraction of the cost."""

    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


def _light(place: TopicPartition, it: Any) -> _Record:
    return _Record(place[0], place[1], it.offset, it.timestamp, it.key, it.value, it.headers or ())


class _Fetcher(Fetcher):  # type: ignore[misc]
    """It unpacks what has arrived into light records."""

    async def _proc_fetch_request(self, *request: Any) -> Any:
        arrived = await super()._proc_fetch_request(*request)
        for result in self._records.values():
            if unread := getattr(result, "_partition_records", None):
                unread._consumer_record = _light
        return arrived


class _Client(AIOKafkaConsumer):  # type: ignore[misc]
    async def start(self) -> None:
        fail_over(self._client)
        await super().start()
        self._fetcher.__class__ = _Fetcher  # There is no way to give it one.


class _Daemon(WorkerThread):
    def start(self) -> None:
        self.daemon = True
        super().start()


class _Thread(driver.AIOKafkaConsumerThread):
    """The consumer has a thread of its own, so a long batch does not cost us our membership."""

    app: Any
    Worker = _Daemon

    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> AIOKafkaConsumer:
        settings: Settings = self.app.engine.settings
        session_ms = int(settings.worker.session_timeout * 1000)
        return _Client(
            **clients.connection_options(settings.kafka),
            group_id=self.app.conf.id,
            group_instance_id=settings.worker.instance_id,
            partition_assignment_strategy=[self.app.assignor],
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=50,
            max_partition_fetch_bytes=_PARTITION_BYTES,
            fetch_max_bytes=_FETCH_BYTES,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(1000, session_ms // 4),
            rebalance_timeout_ms=session_ms + 10_000,
            request_timeout_ms=session_ms + 20_000,
        )

    async def stop(self) -> None:
        """Mode's own overlooks a thread that is still starting, and blocks the loop to join."""
        if self._thread and self._thread.is_alive():
            with suppress(RuntimeError):  # Its loop has closed just now.
                self._stopped_set()
            await asyncio.to_thread(self._thread.join, 2 * _STOP_SECONDS)

    async def on_thread_stop(self) -> None:
        with suppress(TimeoutError, KafkaError):
            await asyncio.wait_for(super().on_thread_stop(), _STOP_SECONDS)

    def on_crash(self, msg: str, *fmt: Any, **kwargs: Any) -> None:
        """`Engine.recover` raises it, so it need not be printed."""


class _Consumer(driver.Consumer):
    app: Any

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_revoked(self, revoked: Any) -> None:
        await self.app.engine.owner.pause()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: Any, generation_id: int = 0) -> None:
        self.app.engine.joined_in = self.app.rebalancing_count
        await super().on_partitions_assigned(assigned, generation_id)

    async def highwaters(self, *partitions: Any) -> Any:
        """Recovery asks how far to read. Claim first, so that nobody can write beyond it."""
        engine: Engine = self.app.engine
        new = [TopicPartition(*place) for place in partitions if place not in engine.handed_over]
        for place in new:
            engine.recovered.setdefault(place, Packed())
        await engine.owner.claim(new)
        return await super().highwaters(*new)

    async def seek_wait(self, partitions: Any) -> None:
        """Recovery now knows where to start and stop. `Engine.fetch` does the seeking."""
        recovery = self.app.tables.recovery
        if not recovery.signal_recovery_start.is_set():
            self.app.engine.bounded_in = recovery._generation_id

    async def perform_seek(self) -> None:
        """Positions come from checkpoints, not from the group's offsets."""

    async def _drain_messages(self, fetcher: Any) -> None:
        """Nothing is delivered one record at a time."""

    def verify_event_path(self, now: float, tp: Any) -> None:
        """So no stream is there to be found idle."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class _Store(memory.Store):  # type: ignore[type-arg]
    app: Any

    async def on_rebalance(self, assigned: Any, revoked: Any, *_: Any, **__: Any) -> None:
        engine: Engine = self.app.engine
        for place in revoked:
            if place.topic == self.table_name:
                engine.recovered.pop(place, None)
                engine.handed_over.discard(place)
                engine.owner.lose(TopicPartition(*place))


class _Table(Table):  # type: ignore[type-arg]
    def _new_store(self) -> _Store:
        return _Store("memory://", self.app, self, table_name=self.name, loop=self.loop)


class _Tables(TableManager):
    async def on_start(self) -> None:
        """As Faust's, without its second of sleep."""
        await self._update_channels()
        await self.recovery.start()


class _Boot(BootStrategy):
    enable_kafka_producer = False  # It is not idempotent, and it hides failed sends.


class _App(faust.App):
    engine: Engine
    BootStrategy = _Boot

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """Kafka is the only store."""

    def _on_rebalance_when_stopped(self) -> None:
        """Faust would close the consumer from the wrong thread."""
