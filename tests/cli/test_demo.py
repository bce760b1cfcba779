"""The whole demo, with its own broker, is run from an installed wheel in test_packaging.py."""

import asyncio
import signal
import subprocess

import httpx
import psutil
import pytest

from tests.support.processes import WAKEWATCH, environment, eventually, free_port, running
from wakewatch.kafka import clients

pytestmark = pytest.mark.kafka


def read_until(process, words):
    assert any(words in line for line in process.stdout), f"it never said {words!r}"


def test_ctrl_c_while_kafka_starts_leaves_nothing_behind(tmp_path):
    env = environment(TMPDIR=str(tmp_path))
    with running([*WAKEWATCH, "demo"], env=env, stdout=subprocess.PIPE, text=True) as demo:
        eventually(lambda: list(tmp_path.glob("*/data/meta.properties")), what="Kafka's data")
        children = psutil.Process(demo.pid).children()
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    assert not any(child.is_running() for child in children)
    assert not list(tmp_path.iterdir())


def test_the_live_demo_feeds_the_board_and_takes_its_topics_away(kafka_settings, tmp_path):
    async def topics_left():
        async with clients.admin(kafka := kafka_settings.kafka) as admin:
            return [name for name in await admin.list_topics() if name.startswith(kafka.prefix)]

    port, env = free_port(), environment(kafka_settings, XDG_STATE_HOME=str(tmp_path))
    command = [*WAKEWATCH, "demo", "--live", "--broker", kafka_settings.kafka.broker]
    with running([*command, "--port", port], env=env, stdout=subprocess.PIPE, text=True) as demo:
        read_until(demo, board := f"http://127.0.0.1:{port}")
        read_until(demo, "ESCALATED")
        eventually(lambda: "SIM-" in httpx.get(f"{board}/api/v1/issues", timeout=60).text)
        assert asyncio.run(topics_left())
        demo.send_signal(signal.SIGINT)
        assert demo.wait(60) == 0
    eventually(lambda: not asyncio.run(topics_left()), what="the demo's topics to go")
