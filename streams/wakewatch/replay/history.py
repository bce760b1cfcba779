"""Reads the input topics' own history. It joins no group, and writes and creates nothing."""

from collections.abc import Callable

from aiokafka import TopicPartition

from wakewatch.kafka import clients
from wakewatch.kafka.reading import Reader
from wakewatch.kafka.topics import partition_counts
from wakewatch.replay.intake import Intake
from wakewatch.settings import UserError
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas import topics


async def read_history(
    kafka: KafkaSettings, since: float, intake: Intake, advance: Callable[[int], None]
) -> None:
    """Offer the intake every record that reached Kafka at or after `since`, in epoch seconds."""
    async with clients.admin(kafka) as admin:
        counts = await partition_counts(admin, kafka)
    places = [
        TopicPartition(kafka.named(name), partition)
        for name in topics.INPUTS
        for partition in range(counts.get(name, 0))
    ]
    if not places:
        names = ", ".join(map(kafka.named, topics.INPUTS))
        raise UserError(f"{kafka.servers[0]} has none of the topics {names}. Check kafka.prefix.")
    async with clients.consumer(kafka, fetch_max_wait_ms=100) as consumer:
        consumer.assign(places)
        source, ends = Reader(consumer), await consumer.end_offsets(places)
        await source.skip_to(since)
        async for record in source.to_end():
            # One instant for every topic: a run must not be seen to start and never to finish.
            if record.offset < ends[TopicPartition(record.topic, record.partition)]:
                origin = f"{record.topic}[{record.partition}]@{record.offset}"
                intake.offer(origin, record.value, record.headers, record.timestamp / 1000)
                advance(len(record.value or b""))
