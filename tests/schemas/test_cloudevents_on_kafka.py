"""CloudEvents from the official SDK, through a real broker and a real worker."""

import asyncio
from contextlib import closing
from datetime import UTC, datetime

import pytest
from cloudevents.core.bindings import kafka
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.processes import WAKEWATCH, environment, running
from wakewatch.kafka.topics import TOPICS, ensure_topics
from wakewatch_schemas import ClockTick, decode_output, topics


@pytest.mark.kafka
def test_both_modes_count_and_a_repeat_does_not(kafka_settings):
    settings = kafka_settings.changed(kafka={"partitions": 1})
    env, named = environment(settings), settings.kafka.named
    asyncio.run(ensure_topics(settings.kafka, TOPICS))

    producer = Producer({"bootstrap.servers": settings.kafka.broker})
    envelope = {"id": "1", "type": "agent.wakeup", "subject": "ACM-2"}
    envelope["time"] = datetime(2026, 3, 2, 9, tzinfo=UTC)
    sent = [("/a", kafka.to_binary), ("/b", kafka.to_structured), ("/a", kafka.to_structured)]
    for source, mode in sent:
        message = mode(CloudEvent(envelope | {"source": source}, {"recovery": True}), JSONFormat())
        producer.produce(named(topics.WAKEUPS), message.value, "ACM-2", headers=message.headers)
    for topic in topics.INPUTS:
        producer.produce(named(topic), ClockTick(time="2026-03-02T09:10:00Z").to_json())
    producer.flush()

    consumer = Consumer({"bootstrap.servers": settings.kafka.broker, "group.id": "none"})
    consumer.assign([TopicPartition(named(topics.ESCALATIONS), 0, 0)])
    with (
        closing(consumer),
        running([*WAKEWATCH, "worker", "--clock", "events", "--port", 0], env=env),
    ):
        escalation = decode_output(consumer.poll(240).value())
    assert (escalation.cause, escalation.evidence.recovery_wakes) == ("recovery_loop", 2)
