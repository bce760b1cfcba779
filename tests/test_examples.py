import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import WAKEWATCH, environment, running
from wakewatch.kafka.topics import ensure_topics
from wakewatch_schemas import topics

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.mark.kafka
def test_what_the_producer_sends_reaches_the_consumer_as_an_escalation(kafka_settings):
    kafka = kafka_settings.kafka
    asyncio.run(ensure_topics(kafka, [*topics.INPUTS, topics.ESCALATIONS]))
    producer, consumer = (
        [sys.executable, EXAMPLES / name, kafka.broker, kafka.prefix]
        for name in ("producer.py", "consumer.py")
    )
    env = environment(kafka_settings, WAKEWATCH_RULES__SETTLE="1s")
    with (
        running([*WAKEWATCH, "worker", "--port", 0], env=env),
        running(consumer, stdout=subprocess.PIPE, text=True) as listening,
    ):
        subprocess.run(producer, check=True)
        assert listening.stdout.readline().startswith("medium crash_loop 'EXAMPLE-")
