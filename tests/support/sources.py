"""A real `wakewatch ingest`, what a source has published, and what the rules make of it."""

import asyncio
from contextlib import contextmanager

import httpx
from confluent_kafka import Consumer, TopicPartition

from tests.support.processes import WAKEWATCH, environment, eventually, free_port, running
from wakewatch.core import Watchdog
from wakewatch.kafka.topics import ensure_topics
from wakewatch.settings import Settings
from wakewatch_schemas import EscalationRaised, RunFinished, Usage, Wakeup, decode, topics
from wakewatch_schemas.events import order_of

WEEK = 7 * 86_400


@contextmanager
def ingest_server(settings, port=None, **variables):
    """A client of the real command, once it answers."""
    port = port or free_port()
    command = [*WAKEWATCH, "ingest", "--port", port]
    with (
        running(command, env=environment(settings, **variables)),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
    ):
        eventually(lambda: answers(client, "/healthz"), what="the ingest to start")
        yield client


def answers(client, path):
    try:
        return client.get(path, timeout=5).is_success
    except httpx.TransportError:
        return False


class Tail:
    """What has been published to the input topics. Each look reads on to their ends."""

    def __init__(self, settings):
        counts = asyncio.run(ensure_topics(settings.kafka, topics.INPUTS))
        options = {"group.id": "none", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
        self._consumer = Consumer({"bootstrap.servers": settings.kafka.broker} | options)
        names = {settings.kafka.named(name): count for name, count in counts.items()}
        self._read = {(name, it): 0 for name, count in names.items() for it in range(count)}
        self._consumer.assign([TopicPartition(*place, 0) for place in self._read])
        self._events = []

    def __call__(self, issue_id=None):
        """The events so far, in the order in which they are judged."""
        for place in self._read:
            _, end = self._consumer.get_watermark_offsets(TopicPartition(*place), timeout=60)
            while self._read[place] < end:
                record = self._consumer.poll(60)
                self._read[record.topic(), record.partition()] = record.offset() + 1
                self._events.append(decode(record.value()))
        return sorted((it for it in self._events if issue_id in (None, it.issue_id)), key=order_of)

    def close(self):
        self._consumer.close()


def judged(events, then=WEEK):
    """The outputs for the events and that many seconds of silence after them."""
    watchdog, ordered = Watchdog(Settings()), sorted(events, key=order_of)
    outputs = [output for event in ordered for output in watchdog.feed(event)]
    return outputs + watchdog.finish(ordered[-1].time.timestamp() + then)


def escalated(events, then=WEEK):
    """The causes for which a person is called."""
    raised = (it for it in judged(events, then) if isinstance(it, EscalationRaised))
    return list({it.incident_id: it.cause for it in raised}.values())


def of_type(kind, events):
    return [event for event in events if isinstance(event, kind)]


def tokens_in(events):
    return sum(it.tokens for it in of_type(Usage, events))


def statuses(events):
    return [it.status for it in of_type(RunFinished, events)]


def issues_of(events):
    return [it.issue_id for it in of_type(Wakeup, events)]
