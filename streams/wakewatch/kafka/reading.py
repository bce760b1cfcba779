"""Reads whole topics with no consumer group, as boards, tails and stores do."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition

from wakewatch.kafka import clients
from wakewatch.kafka.topics import ensure_topics
from wakewatch.settings.kafka import KafkaSettings


class Reader:
    """Made by `reader`. Each call goes on from where the last one stopped."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self.consumer = consumer

    async def to_end(self) -> AsyncIterator[ConsumerRecord]:
        """At least every record that the topics hold at the time of the call."""
        ends = await self.consumer.end_offsets(list(self.consumer.assignment()))
        while any([await self.consumer.position(place) < end for place, end in ends.items()]):
            for record in await self.poll(0.2):
                yield record

    async def poll(self, timeout: float = 1.0) -> list[ConsumerRecord]:
        """The next records, or none if the timeout, in seconds, passes first."""
        batches = await self.consumer.getmany(timeout_ms=int(timeout * 1000))
        return [record for batch in batches.values() for record in batch]


@asynccontextmanager
async def reader(kafka: KafkaSettings, names: Iterable[str]) -> AsyncIterator[Reader]:
    """A reader at the start of every partition of the topics, which are created if missing."""
    counts = await ensure_topics(kafka, names)
    async with clients.consumer(kafka, fetch_max_wait_ms=100) as consumer:
        consumer.assign(
            [
                TopicPartition(kafka.named(name), partition)
                for name, count in counts.items()
                for partition in range(count)
            ]
        )
        yield Reader(consumer)
