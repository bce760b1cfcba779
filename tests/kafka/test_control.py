from datetime import UTC, datetime

import pytest

from tests.deliver.outputs import START, acknowledgement, raised, silence
from wakewatch.kafka.control import control_topic
from wakewatch.kafka.store import store
from wakewatch_schemas import topics


@pytest.mark.kafka
async def test_what_one_says_or_withdraws_another_reads_whatever_else_is_there(kafka_settings):
    kafka, hush = kafka_settings.kafka, silence(60, cause="crash_loop")
    now = datetime.fromtimestamp(START, UTC)
    async with store(kafka, topics.CONTROL) as records:
        await records.write({"from-the-future": b'{"type": "control.snoozed"}'})
    async with control_topic(kafka) as writer, control_topic(kafka) as watcher:
        await writer.say(acknowledgement())
        await writer.say(hush)
        controls = await watcher.refresh()
        assert controls.seen("i1") and not controls.stopped
        assert controls.silence_for(raised(), now) == hush
        assert await watcher.refresh() is controls
        await writer.withdraw(hush)
        assert (await watcher.refresh()).silence_for(raised(), now) is None
