"""The limit: aiokafka fetches, pydantic parses, and nothing else happens."""

import asyncio

from benchmarks.speed.contenders.common import GROUP, KAFKA
from wakewatch.kafka import clients
from wakewatch_schemas import decode, topics


async def main() -> None:
    inputs = map(KAFKA.named, topics.INPUTS)
    options = {"group_id": GROUP, "session_timeout_ms": 45_000, "request_timeout_ms": 60_000}
    options |= {"enable_auto_commit": True, "auto_commit_interval_ms": 1000}
    async with clients.consumer(KAFKA, *inputs, **options) as consumer:
        while True:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                for record in records:
                    decode(record.value)


if __name__ == "__main__":
    asyncio.run(main())
