"""The workload as records, and the outputs that `replay` gives for it."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from itertools import islice
from typing import NamedTuple

from benchmarks.speed import workload
from wakewatch.core import Watchdog
from wakewatch.settings import Settings
from wakewatch_schemas import ClockTick, Event, Output, topics

PARTITIONS = Settings().kafka.partitions
OUTPUTS = (topics.HEALTH, topics.VERDICTS, topics.ESCALATIONS, topics.COMMANDS, topics.AUDIT)
_MOST_EVENTS_A_SECOND = 500
"""Quix Streams orders topics by Kafka's timestamps, so no two events share a millisecond."""
_SECONDS_BETWEEN_EVENTS = 20
"""Of one issue, on average."""

Outputs = Mapping[str, list[bytes]]
"""Each output topic's values."""


class Record(NamedTuple):
    """A record to produce."""

    topic: str
    partition: int
    key: bytes | None
    value: bytes
    timestamp: int | None = None


class WrongOutputs(Exception):
    """A contender did not say what `replay` says, so its speed means nothing."""


@dataclass(frozen=True)
class Backlog:
    """Two stretches of the workload. Each ends in a tick on every partition."""

    issues: int
    events: int
    """How many are in the measured stretch."""
    start: float
    warm_up: list[Record]
    measured: list[Record]
    expected: Outputs


@cache
def backlog(issues: int, events: int) -> Backlog:
    """A backlog that ends about now. Its warm-up has five events for each issue."""
    rate = min(_MOST_EVENTS_A_SECOND, issues / _SECONDS_BETWEEN_EVENTS)
    start = round(time.time() - (5 * issues + events) / rate)
    source, watchdog = workload.events(issues, start, rate), Watchdog()
    outputs: list[Output] = []

    def stretch(length: int) -> Iterator[Record]:
        for event in islice(source, length):
            outputs.extend(watchdog.feed(event))
            yield record_of(event)
        tick = ClockTick(time=event.time + timedelta(milliseconds=1))
        outputs.extend(watchdog.feed(tick))
        for topic in topics.INPUTS:
            for partition in range(PARTITIONS):
                yield Record(topic, partition, None, tick.to_json(), _timestamp(tick))

    warm_up, measured = list(stretch(5 * issues)), list(stretch(events))
    return Backlog(issues, events, start, warm_up, measured, by_topic(outputs))


def record_of(event: Event) -> Record:
    """The event as its producer would send it."""
    key = event.issue_id.encode()
    return Record(event.topic, _partition(key), key, event.to_json(), _timestamp(event))


def by_topic(outputs: Iterable[Output]) -> Outputs:
    """The outputs as their topics would hold them."""
    values = defaultdict(list)
    for output in outputs:
        values[output.topic].append(output.to_json())
    return dict(values)


def check(who: str, published: Outputs, expected: Outputs) -> None:
    """Raise `WrongOutputs` unless the two are equal, byte for byte, once duplicates are dropped."""
    for topic in OUTPUTS:
        got, wanted = set(published.get(topic, ())), set(expected.get(topic, ()))
        if got != wanted:
            raise WrongOutputs(
                f"{who} lacks {len(wanted - got):,} of replay's outputs on {topic}, and has "
                f"{len(got - wanted):,} others. One of these is {min(got ^ wanted).decode()}"
            )


@cache
def _partition(key: bytes) -> int:
    return topics.partition_for(key, PARTITIONS)


def _timestamp(event: Event | ClockTick) -> int:
    return round(event.time.timestamp() * 1000)
