"""The partitions that a worker holds: claiming them, restoring them and losing them."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from aiokafka import TopicPartition

from wakewatch.core.packed import Packed
from wakewatch.harness.blind_spots import BLIND_SPOTS
from wakewatch.harness.running import cancel
from wakewatch.kafka.topics import FLEET_CHANGELOG, ISSUES_CHANGELOG
from wakewatch.runtime import layout
from wakewatch.runtime.formats import Checkpoint
from wakewatch.runtime.ledger import Ledger
from wakewatch.runtime.merge import Merge
from wakewatch.runtime.partitions import FleetPartition, IssuePartition, state_lost
from wakewatch.runtime.process import Process
from wakewatch.runtime.steps import FleetSteps, IssueSteps

_RESTORED_AT_A_TIME = 20_000


class Holdings:
    """The engine's `Owner`. A partition that we keep through a rebalance is not read again."""

    def __init__(self, process: Process, widths: Mapping[str, int]) -> None:
        settings = process.settings
        self.merge = Merge(settings.worker.grace, wall=settings.worker.clock == "wall")
        self.issues: dict[TopicPartition, IssuePartition] = {}
        self.fleet: FleetPartition | None = None
        self.fleet_place = TopicPartition(settings.kafka.named(FLEET_CHANGELOG), 0)
        self.ledgers: dict[TopicPartition, Ledger] = {}
        self.committing = asyncio.Lock()
        self._process = process
        self._settings = settings
        self._widths = widths
        self._claims: dict[TopicPartition, asyncio.Task[None]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    @property
    def partitions(self) -> dict[TopicPartition, IssuePartition | FleetPartition]:
        """Each restored partition, by its changelog's place."""
        return {**self.issues, **({self.fleet_place: self.fleet} if self.fleet else {})}

    async def claim(self, places: list[TopicPartition]) -> None:
        """Claim those that are new. A rebalance may cancel the wait, but not the claims."""
        for place in places:
            if place not in self.ledgers:
                changelog = FLEET_CHANGELOG if place == self.fleet_place else ISSUES_CHANGELOG
                ledger = Ledger(self._settings, self._widths, changelog, place.partition)
                self.ledgers[place] = ledger
                self._claims[place] = asyncio.create_task(ledger.claim())
        await asyncio.gather(*(asyncio.shield(self._claims[place]) for place in places))

    async def pause(self) -> None:
        """Let a commit in flight finish, or the next owner's claim would make it fail."""
        with suppress(TimeoutError):
            async with asyncio.timeout(5), self.committing:
                pass

    def lose(self, place: TopicPartition) -> None:
        """Forget the partition. Its next owner does again whatever was not committed."""
        if partition := self.issues.pop(place, None):
            for lane in partition.lanes.values():
                del self.merge.lanes[lane.place]
        if place == self.fleet_place:
            self.fleet = None
        if ledger := self.ledgers.pop(place, None):
            closing = asyncio.create_task(_close(ledger, self._claims.pop(place)))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    async def close(self) -> None:
        """Lose everything."""
        for place in list(self.ledgers):
            self.lose(place)
        await asyncio.gather(*self._closing)

    async def restore(self, tables: Mapping[TopicPartition, Packed]) -> None:
        """Rebuild partitions from their tables, which become theirs."""
        opened = [(self._open(place, records), records) for place, records in tables.items()]
        for steps, records in opened:
            for done, _ in enumerate(steps.adopt(records)):
                if done % _RESTORED_AT_A_TIME == 0:
                    self._process.progress.moved()
                    await asyncio.sleep(0)

    def _open(self, place: TopicPartition, records: Packed) -> IssueSteps | FleetSteps:
        process, widths, ledger = self._process, self._widths, self.ledgers[place]
        found = ledger.open(records)
        stored = layout.checked(found, self._settings, widths)
        BLIND_SPOTS.resume(stored.blind_spots)
        # Half of the state is worse than none, with which the topics are read from their start.
        remains = list(records) if found is None or len(records) < found.records else []
        if remains or len(records) < stored.records:
            changelog = FLEET_CHANGELOG if place == self.fleet_place else ISSUES_CHANGELOG
            process.warn("state_lost", state_lost(process, changelog))
            stored = Checkpoint(stored.partitions, stored.partitioner)
            records.clear()
        partition: IssuePartition | FleetPartition
        if place == self.fleet_place:
            partition = self.fleet = FleetPartition(process, widths, stored)
        else:
            partition = IssuePartition(process, widths, place.partition, stored, self.merge)
            self.issues[place] = partition
            self.merge.lanes |= {lane.place: lane for lane in partition.lanes.values()}
        partition.steps.results.records |= dict.fromkeys(remains)
        return partition.steps


async def _close(ledger: Ledger, claim: asyncio.Task[None]) -> None:
    await cancel(claim)
    await ledger.close()
