"""Kafka records, without Kafka."""

from datetime import UTC, datetime

from aiokafka import ConsumerRecord

from wakewatch.runtime.cursor import Fetched

T0 = datetime(2026, 3, 2, tzinfo=UTC).timestamp()


def at(seconds):
    return datetime.fromtimestamp(T0 + seconds, UTC)


def record(value, offset=0, topic="agent.runs", key=b"k", arrival=T0 + 10**6, headers=()):
    value = value.to_json() if hasattr(value, "to_json") else value
    return ConsumerRecord(topic, 0, offset, int(arrival * 1000), 0, key, value, None, 0, 0, headers)


def fetch(log, start, stop=None):
    """Those offsets of a list of records."""
    records = log[start:stop]
    return Fetched(records, start + len(records))
