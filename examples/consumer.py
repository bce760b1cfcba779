"""Act once on each escalation, until Ctrl-C.

python examples/consumer.py [HOST:PORT [TOPIC_PREFIX]]
"""

import asyncio
import sys
from contextlib import suppress

from aiokafka import AIOKafkaConsumer

from wakewatch_schemas import EscalationRaised, EscalationResolved, decode_output, topics


def act(output):
    if isinstance(output, EscalationRaised):
        print(
            f"{output.severity} {output.cause} {output.issue_id!r}: {output.reason!r}", flush=True
        )
    elif isinstance(output, EscalationResolved):
        print(f"resolved {output.issue_id!r}: {output.resolution}", flush=True)


async def main(broker="127.0.0.1:9092", prefix=""):
    done = set()  # keep these beside whatever `act` writes, so that they outlast a restart
    async with AIOKafkaConsumer(
        prefix + topics.ESCALATIONS,
        bootstrap_servers=broker,
        group_id=f"{prefix}example-consumer",
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        enable_auto_commit=False,
    ) as consumer:
        async for record in consumer:
            try:
                output = decode_output(record.value)
            except ValueError:  # a type from a later release
                continue
            if output.id not in done:
                act(output)
                done.add(output.id)
            await consumer.commit()  # after acting, so that a crash repeats and never loses


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main(*sys.argv[1:]))
