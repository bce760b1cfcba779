"""An incident's events, read back from the input topics, as a labelled scenario."""

import io
import json
import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from aiokafka import ConsumerRecord

from wakewatch.kafka.reading import Reader, reader
from wakewatch.settings.kafka import KafkaSettings
from wakewatch.web.incidents import Incident
from wakewatch_schemas import Event, IssueUpdated, Rejected, topics
from wakewatch_schemas.cloudevents import decode_record
from wakewatch_schemas.control import FalseAlarm
from wakewatch_schemas.events import order_of

MAX_EVENTS = 200_000
BEFORE = {"issue": timedelta(days=7), "fleet": timedelta(days=1)}
AFTER = timedelta(days=1)


class NoScenario(Exception):
    """The incident cannot be exported. The message says why."""


@dataclass(frozen=True)
class Extent:
    """The part of a fleet's past that explains an incident."""

    fleet: str
    issue_id: str | None
    """None for the whole fleet."""
    start: datetime
    until: datetime

    def holds(self, event: Event) -> bool:
        """An update from before the start is kept, since it says what the issue is."""
        return (
            event.fleet == self.fleet
            and self.issue_id in (None, event.issue_id)
            and event.time <= self.until
            and (event.time >= self.start or isinstance(event, IssueUpdated))
        )


def extent_of(incident: Incident, known: Iterable[Incident], now: datetime) -> Extent:
    """From the end of the issue's previous incident, if any, to the end of this one."""
    raised = incident.latest
    previous_ends = [
        other.resolved.time
        for other in known
        if (other.latest.fleet, other.latest.issue_id) == (raised.fleet, raised.issue_id)
        and other.resolved
        and other.resolved.time < incident.opened
    ]
    start = max([incident.opened - BEFORE[raised.scope], *previous_ends])
    end = incident.resolved.time if incident.resolved else now
    until = max(raised.time, min(end, incident.opened + AFTER))
    return Extent(raised.fleet, raised.issue_id, start, until)


def label_for(
    incident: Incident,
    extent: Extent,
    known: Iterable[Incident],
    false_alarms: Mapping[str, FalseAlarm],
) -> dict[str, Any]:
    """What an operator wants of the events: each incident in them that was no false alarm."""
    raised = incident.latest
    story = f"{raised.identifier or raised.issue_id or raised.fleet}: {raised.reason}"
    if verdict := false_alarms.get(raised.incident_id):
        story += f" {verdict.by} called this a false alarm. {verdict.reason}".rstrip()
    label: dict[str, Any] = {"story": story, "until": extent.until.isoformat(), "stuck": {}}
    for other in known:
        event = other.latest
        if (
            event.incident_id not in false_alarms
            and event.fleet == extent.fleet
            and extent.issue_id in (None, event.issue_id)
            and extent.start <= other.opened <= extent.until
        ):
            span = {"from": extent.start.isoformat(), "by": other.opened.isoformat()}
            if event.issue_id is None:
                label["outage"] = span
            else:
                label["stuck"][event.issue_id] = span
    return label


async def read_events(kafka: KafkaSettings, extent: Extent) -> list[Event]:
    """The extent's events, each once, in the order in which they are judged."""
    found: dict[tuple[str, str], Event] = {}
    async with reader(kafka, topics.INPUTS) as source:
        await _narrow(source, kafka, extent)
        async for record in source.to_end():
            if event := _event_in(record, extent):
                found.setdefault((event.issue_id, event.id), event)
                if len(found) > MAX_EVENTS:
                    raise NoScenario(f"the incident spans more than {MAX_EVENTS:,} events")
    if not found:
        raise NoScenario("the input topics no longer hold this incident's events")
    return sorted(found.values(), key=order_of)


def name_for(incident: Incident) -> str:
    """A name that is safe as a file's, and in a header."""
    raised = incident.latest
    words = raised.identifier or raised.issue_id or raised.fleet, raised.cause, raised.incident_id
    parts = (re.sub(r"[^a-z0-9]+", "-", word.lower())[:32].strip("-") for word in words)
    return "-".join(filter(None, parts)) or "scenario"


def archive(name: str, label: dict[str, Any], events: list[Event]) -> bytes:
    """A zip file of NAME.json and NAME.jsonl."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr(f"{name}.json", json.dumps(label, indent=2) + "\n")
        files.writestr(f"{name}.jsonl", b"".join(event.to_json() + b"\n" for event in events))
    return packed.getvalue()


async def _narrow(source: Reader, kafka: KafkaSettings, extent: Extent) -> None:
    """Skip what arrived before the start, and partitions that cannot hold the issue.

    A record that was sent to the wrong partition is found all the same: the worker passes it on.
    """
    consumer = source.consumer
    places = list(consumer.assignment())
    if extent.issue_id is not None:
        count = max(place.partition for place in places) + 1
        own = topics.partition_for(extent.issue_id.encode(), count, kafka.partitioner)
        places = [place for place in places if place.partition == own]
        consumer.assign(places)
    since = int((extent.until - AFTER - BEFORE["issue"]).timestamp() * 1000)
    firsts = await consumer.offsets_for_times(dict.fromkeys(places, max(since, 0)))
    ends = await consumer.end_offsets(places)
    for place, first in firsts.items():
        consumer.seek(place, first.offset if first else ends[place])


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
