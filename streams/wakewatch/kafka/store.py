"""A compacted topic as a small key-value store."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer

from wakewatch.kafka import clients
from wakewatch.kafka.reading import Reader, reader
from wakewatch.settings.kafka import KafkaSettings


class Store:
    """Made by `store`. `values` is the latest value of each key, as of the last read or write."""

    def __init__(self, topic: str, source: Reader, producer: AIOKafkaProducer) -> None:
        self.values: dict[str, bytes] = {}
        self._topic = topic
        self._source = source
        self._producer = producer
        self._turn = asyncio.Lock()

    async def refresh(self) -> None:
        """Read to the topic's end, to see what others have written."""
        async with self._turn:
            async for record in self._source.to_end():
                if record.key is not None:
                    self._note(record.key.decode(errors="replace"), record.value)

    async def write(self, changes: Mapping[str, bytes | None]) -> None:
        """Store the values in order, None deleting, and return once Kafka has them all."""
        async with self._turn:
            send = self._producer.send
            sent = [await send(self._topic, value, key.encode()) for key, value in changes.items()]
            await asyncio.gather(*sent)
            for key, value in changes.items():
                self._note(key, value)

    def _note(self, key: str, value: bytes | None) -> None:
        if value is None:
            self.values.pop(key, None)
        else:
            self.values[key] = value


@asynccontextmanager
async def store(kafka: KafkaSettings, name: str) -> AsyncIterator[Store]:
    """The store on that topic, read to its end."""
    async with reader(kafka, [name]) as source, clients.producer(kafka) as producer:
        opened = Store(kafka.named(name), source, producer)
        await opened.refresh()
        yield opened
