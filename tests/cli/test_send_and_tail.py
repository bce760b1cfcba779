"""`send`, `tail`, `dead-letters` and `replay --broker`, on Kafka."""

import asyncio
import json
import signal
import subprocess
import time
from functools import partial

import pytest

from tests.support.processes import WAKEWATCH, environment, eventually, running, wakewatch
from tests.support.recordings import SCENARIOS, as_lines, events_in, records_on, wakeup
from wakewatch.kafka import clients
from wakewatch.kafka.control import control_topic
from wakewatch.kafka.topics import ensure_topics, summary_partition
from wakewatch.replay.judging import outputs_of
from wakewatch.replay.letters import read_letters
from wakewatch.replay.resending import judged_until
from wakewatch.settings import Settings
from wakewatch_schemas import ClockTick, EscalationRaised, decode, topics
from wakewatch_schemas.events import order_of
from wakewatch_schemas.summaries import Pulse, summary_key

pytestmark = pytest.mark.kafka

LOOPS = SCENARIOS / "three-loops-in-a-busy-fleet.jsonl"


@pytest.fixture
def command(kafka_settings):
    return partial(wakewatch, env=environment(kafka_settings))


def put(settings, topic, *values, **options):
    async def publish():
        await ensure_topics(settings.kafka, [topic])
        async with clients.producer(settings.kafka) as producer:
            for value in values:
                await producer.send_and_wait(settings.kafka.named(topic), value, **options)

    asyncio.run(publish())


def inputs(settings):
    return asyncio.run(records_on(settings.kafka, *topics.INPUTS))


def test_what_is_sent_lies_in_time_order_and_replays_as_the_file_does(kafka_settings, command):
    shuffled = as_lines("not json", *LOOPS.read_text().splitlines()[::-1])
    sent = command("send", "-", "--until", "+3h", input=shuffled)
    assert sent.returncode == 1
    assert sent.stderr.startswith("<stdin>:1: invalid_json")

    lanes = {}
    for record in inputs(kafka_settings):
        lanes.setdefault((record.topic, record.partition), []).append(decode(record.value))
    assert len(lanes) == 6
    assert sum(len(lane) - 1 for lane in lanes.values()) == len(events_in(LOOPS))
    for lane in lanes.values():
        assert lane == sorted(lane, key=order_of)
        assert isinstance(lane[-1], ClockTick)

    put(kafka_settings, topics.RUNS, b"too old to be read", timestamp_ms=1000)
    history = command("replay", "--since", "7d", "--json")
    assert history.stdout == command("replay", LOOPS, "--until", "+3h", "--json").stdout != ""
    assert command("replay", "--since", "now").stdout == "No events, so nothing to judge.\n"


def test_replaying_topics_that_are_not_there_creates_none(broker, command):
    for _ in range(2):
        assert "has none of the topics" in command("replay", "--broker", broker).stderr


def test_tail_prints_each_output_once_and_follows_until_ctrl_c(kafka_settings, command):
    outputs = outputs_of(events_in(LOOPS), Settings())
    first, second, *_ = [it for it in outputs if isinstance(it, EscalationRaised)]
    put(kafka_settings, topics.ESCALATIONS, first.to_json(), first.to_json(), b"\x1b[2Jjunk")

    read = command("tail", "escalations", "--no-follow")
    assert read.stdout.count(f"ESCALATED {first.severity}: {first.cause}") == 1
    assert "[2Jjunk" in read.stderr
    assert "\x1b" not in read.stderr

    follow = [*WAKEWATCH, "tail", "escalations", "--json"]
    with running(follow, env=environment(kafka_settings), stdout=subprocess.PIPE) as tail:
        assert json.loads(tail.stdout.readline()) == json.loads(first.to_json())
        put(kafka_settings, topics.ESCALATIONS, second.to_json())
        assert json.loads(tail.stdout.readline())["id"] == second.id
        tail.send_signal(signal.SIGINT)
        assert tail.wait(60) == 0


def test_a_pulse_that_cannot_be_read_is_passed_over(kafka_settings):
    key, pulse = summary_key("pulse"), Pulse(clock="wall", time="2026-03-02T09:00:00Z")
    values = pulse.model_dump_json().encode(), b"{"
    put(kafka_settings, topics.SUMMARIES, *values, key=key, partition=summary_partition(key, 2))
    assert asyncio.run(judged_until(kafka_settings.kafka)) == pulse.time


def test_a_workers_dead_letters_are_listed_exported_mended_and_sent_again(kafka_settings, command):
    async def letters():
        return [letter async for letter in read_letters(kafka_settings.kafka)]

    async def marked():
        async with control_topic(kafka_settings.kafka) as control:
            return len(control.controls.resent)

    lately = time.time() - 3600
    misspelt = [
        json.dumps(wakeup(it, type="agent.wake", time=lately), indent=1).encode() for it in (1, 2)
    ]
    put(kafka_settings, topics.WAKEUPS, *misspelt, b"\xff\x1b[2J", key=b"ACM-1")
    early = json.dumps(wakeup(3, time=lately)).encode()
    put(kafka_settings, topics.WAKEUPS, early, key=b"ACM-1", timestamp_ms=int(lately - 3600) * 1000)
    with running([*WAKEWATCH, "worker", "--port", 0], env=environment(kafka_settings)):
        eventually(lambda: len(asyncio.run(letters())) == 4, what="four dead letters")
        eventually(lambda: asyncio.run(judged_until(kafka_settings.kafka)), what="a pulse")

    listing = command("dead-letters").stdout
    assert listing.index("4 dead letters") < listing.index("unknown_type: 2")
    assert "did you mean 'agent.wakeup'" in " ".join(listing.split())
    assert "\x1b" not in listing
    tailed = command("tail", "dead-letters", "--json", "--no-follow").stdout.splitlines()
    causes = ["unknown_type", "unknown_type", "invalid_json", "future_time"]
    assert [json.loads(line)["cause"] for line in tailed] == causes

    assert not command("dead-letters", "--cause", "Unknown_Type").stderr
    assert "not a known cause" in command("dead-letters", "--cause", "unknown-typ").stderr

    exported = command("dead-letters", "--cause", "unknown_type", "export").stdout
    mended = exported.replace("agent.wake", "agent.wakeup")
    assert command("dead-letters", "resend", "-", input=mended).returncode == 0
    as_they_are = command("dead-letters", "resend")
    assert as_they_are.returncode == 1
    assert "Sent 1 event" in as_they_are.stderr
    assert [decode(it.value).id for it in inputs(kafka_settings)[4:]] == ["w1", "w2", "w3"]
    assert asyncio.run(marked()) == 3

    late = wakeup(4) | {"time": "2026-01-01T00:00:00Z"}
    refused = command("dead-letters", "resend", "-", input=json.dumps(late))
    assert (refused.returncode, "too_late" in refused.stderr) == (1, True)
    assert "Sent 0 events" in refused.stderr
