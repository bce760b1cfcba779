"""The topics for a user's own Faust app, and the example that uses them."""

import json
import re
import sys
from contextlib import contextmanager
from pathlib import Path

import faust
import pytest
from confluent_kafka import ConsumerGroupTopicPartitions
from faust.types.tuples import ConsumerMessage

from tests.deliver.outputs import START, raised, resolved
from tests.faults.rig import Rig
from tests.support.processes import environment, eventually, running
from wakewatch_schemas import Wakeup, topics
from wakewatch_schemas.faust import Topics, crc32

EXAMPLE = [sys.executable, Path(__file__).parents[2] / "examples" / "faust_app.py"]
WAKEUP = Wakeup(id="w", time=START, issue_id="ACM-1 ✓")


@pytest.fixture
async def app():
    return faust.App("test", key_serializer="json")  # which would put a key in quotes


async def test_an_event_is_sent_under_its_issues_id_unless_a_key_is_given(app):
    topic = Topics(app, "p.").wakeups
    sent = topic.as_future_message(value=WAKEUP).message
    assert (str(topic), sent.key, sent.value) == (
        "p.agent.wakeups",
        "ACM-1 ✓".encode(),
        WAKEUP.to_json(),
    )
    assert topic.as_future_message("by-agent", WAKEUP).message.key == b"by-agent"


async def test_an_input_is_read_as_a_worker_reads_it(app):
    attributes = {"specversion": "1.0", "id": "1", "source": "ci", "type": "agent.wakeup"}
    headers = [(f"ce_{name}", value.encode()) for name, value in attributes.items()]
    record = {"key": b"\xff", "value": b'{"issue_id": "A"}', "headers": headers, "checksum": b""}
    message = faust.types.Message(topics.WAKEUPS, 0, 0, START, 0, **record)
    event = (await Topics(app).wakeups.decode(message, propagate=True)).value
    assert (type(event), event.issue_id, event.time.timestamp()) == (Wakeup, "A", START)


async def test_what_is_passed_over_commits_nothing_that_still_waits(app):
    """Left to itself, Faust would commit offset 2 while the agent has yet to act on offset 0."""
    place = faust.types.TP(topics.ESCALATIONS, 0)
    channel = aiter(Topics(app).escalations)
    app.topics.acking_topics.add(place.topic)
    app.flow_control.resume()
    deliver = app.topics._compiler.build(app.topics, place, {channel})
    for offset, value in enumerate([raised().to_json(), b"{}", resolved().to_json()]):
        await deliver(ConsumerMessage(place.topic, 0, offset, START, 0, [], None, value, b""))
    assert app.consumer._new_offset(place) is None
    for _ in range(2):
        (await anext(channel)).ack()
    assert app.consumer._new_offset(place) == 3


@pytest.mark.parametrize("model", [WAKEUP, raised()], ids=["input", "output"])
async def test_the_codec_serves_a_users_own_topic(app, model):
    schema = app.topic("own", value_serializer="wakewatch").schema
    value, _ = schema.dumps_value(app, model, headers=[])
    assert app.serializers.loads_value(None, value, serializer="wakewatch") == model


async def test_the_partitioner_is_one_that_faust_takes():
    place = faust.App("test", producer_partitioner=crc32).producer.partitioner
    for key in (b"ACM-%d" % number for number in range(20)):
        assert place(key, [2, 0, 1], [0]) == topics.partition_for(key, 3, "crc32")


@pytest.mark.kafka
def test_the_example_acts_once_on_each_escalation_across_a_restart(kafka_settings, tmp_path):
    settings = kafka_settings.changed(rules={"settle": "1s"}, worker={"grace": "1s"})
    options = {"env": environment(settings), "cwd": tmp_path}
    printed = tmp_path / "printed"

    @contextmanager
    def example():
        command = [*EXAMPLE, "worker", "--without-web"]
        try:
            with printed.open("a") as log, running(command, stderr=log, **options) as process:
                yield
        finally:
            print(printed.read_text())  # which pytest shows if the test fails
        assert process.returncode == 0

    def lines(count):
        def said():
            found = re.findall(r"\[WARNING\] ((?:raised|resolved) '.*\w)", printed.read_text())
            return len(found) >= count and found

        return eventually(said, what=f"line {count}")

    def committed():
        group = ConsumerGroupTopicPartitions(settings.kafka.named("example-faust"))
        [answer] = rig.admin.list_consumer_group_offsets([group]).values()
        return [it.offset for it in answer.result().topic_partitions if "escalations" in it.topic]

    with Rig(settings, tmp_path) as rig:

        def publish(*values):
            rig.produce((topics.ESCALATIONS, {"value": value}) for value in values)

        worker = rig.start()
        with example():
            with running([*EXAMPLE, "fail", "ACM-1"], **options) as failing:
                assert failing.wait(90) == 0
            assert lines(1) == ["raised 'ACM-1': crash_loop"]
            assert not worker.metric("rerouted_events_total"), "the events were placed by key"
            worker.kill()
            real = rig.records(topics.ESCALATIONS)[0].value()
            later = json.dumps(json.loads(real) | {"id": "new", "type": "escalation.snoozed"})
            publish(real, later, b"{not json", None, raised().to_json())
            assert lines(2)[1:] == ["raised 'issue-i1': crash_loop"]
        assert committed() == [len(rig.records(topics.ESCALATIONS))]

        publish(real, raised().to_json(), resolved().to_json())
        with example():
            assert lines(3)[2:] == ["resolved 'issue-i1': progress"]


SLOW_APP = """
import asyncio, os, faust, faust.transport.consumer
from wakewatch_schemas.faust import Topics

prefix = os.environ["WAKEWATCH_KAFKA__PREFIX"]
broker = "kafka://" + os.environ["WAKEWATCH_KAFKA__BROKER"]
app = faust.App(prefix + "slow", broker=broker, topic_disable_leader=True)
paged = app.Table("paged", partitions=1)

@app.agent(Topics(app, prefix).escalations)
async def page(escalations):
    async for escalation in escalations:
        await asyncio.sleep(0.5)
        paged[escalation.issue_id] = True
        print(f"paged {escalation.issue_id}")

async def seek_slowly(consumer, seek=faust.transport.consumer.Consumer.perform_seek):
    await seek(consumer)
    await asyncio.sleep(1.5)

faust.transport.consumer.Consumer.perform_seek = seek_slowly
app.main()
"""


@pytest.mark.kafka
def test_what_is_fetched_as_a_recovery_ends_reaches_a_slow_agent(kafka_settings, tmp_path):
    """Faust fetches while it seeks to the committed offsets, and then empties its queues."""
    printed = tmp_path / "printed"
    command = [sys.executable, "-c", SLOW_APP, "worker", "--without-web"]
    options = {"env": environment(kafka_settings), "cwd": tmp_path}

    def paged():
        return re.findall(r"paged issue-(\w+)", printed.read_text())

    with Rig(kafka_settings, tmp_path) as rig:
        for issues in ["a"], list("bcdefg"):
            rig.produce((topics.ESCALATIONS, {"value": raised(it).to_json()}) for it in issues)
            with printed.open("a") as log, running(command, stderr=log, **options):
                eventually(lambda: issues[-1] in paged(), what="the last page")  # noqa: B023
    assert list(dict.fromkeys(paged())) == list("abcdefg")
