"""A part of a fleet's past, and reading its events back from Kafka."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from aiokafka import ConsumerRecord

from wakewatch.kafka.reading import Reader, reader
from wakewatch.kafka.topics import REROUTED
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas import Event, IssueUpdated, Rejected, topics
from wakewatch_schemas.cloudevents import decode_record
from wakewatch_schemas.events import DatasourceChanged, SupervisorSwitched, order_of

MAX_EVENTS = 200_000
_UPDATES_BEFORE = timedelta(days=7)


class NoScenario(Exception):
    """The incident cannot be exported. The message says why."""


@dataclass(frozen=True)
class Extent:
    """The events of one issue, or of one fleet, between two times."""

    fleet: str
    issue_id: str | None
    """None for the whole fleet."""
    start: datetime
    until: datetime

    def holds(self, event: Event) -> bool:
        """What set the scene before the start is kept. Some of it bears on every fleet."""
        is_shared = isinstance(event, DatasourceChanged | SupervisorSwitched)
        return (
            (event.fleet == self.fleet or is_shared)
            and self.issue_id in (None, event.issue_id)
            and event.time <= self.until
            and (event.time >= self.start or is_shared or isinstance(event, IssueUpdated))
        )


async def read_events(kafka: KafkaSettings, extent: Extent) -> list[Event]:
    """The extent's events, each once, in the order in which they are judged."""
    found: dict[tuple[str, str], Event] = {}
    async with reader(kafka, [*topics.INPUTS, REROUTED]) as source:
        await _narrow(source, kafka, extent)
        async for record in source.to_end():
            if event := _event_in(record, extent):
                found.setdefault((event.issue_id, event.id), event)
                if len(found) > MAX_EVENTS:
                    raise NoScenario(f"the incident spans more than {MAX_EVENTS:,} events")
    return sorted(found.values(), key=order_of)


async def _narrow(source: Reader, kafka: KafkaSettings, extent: Extent) -> None:
    """Skip what arrived long before the start, and partitions that cannot hold the issue.

    A record that was sent to the wrong partition is in the right one of the rerouted topic.
    """
    if extent.issue_id is not None:
        places = source.consumer.assignment()
        count = max(place.partition for place in places) + 1
        own = topics.partition_for(extent.issue_id.encode(), count, kafka.partitioner)
        source.consumer.assign([place for place in places if place.partition == own])
    await source.skip_to((extent.start - _UPDATES_BEFORE).timestamp())


def _event_in(record: ConsumerRecord, extent: Extent) -> Event | None:
    if extent.issue_id is not None and record.key != extent.issue_id.encode():
        named = extent.issue_id.encode() in (record.value or b"")
        if not named and not record.headers:
            return None
    try:
        event = decode_record(record.value, record.headers, record.timestamp / 1000)
    except Rejected:
        return None
    return event if isinstance(event, Event) and extent.holds(event) else None
