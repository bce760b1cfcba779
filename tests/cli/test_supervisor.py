import asyncio
import json
import time

import pytest
from typer.testing import CliRunner

from tests.support.processes import environment, free_port, wakewatch
from wakewatch.cli.supervisor import app
from wakewatch.kafka import clients
from wakewatch.kafka.reading import reader
from wakewatch.kafka.topics import ensure_topics
from wakewatch_schemas import Decision, decode, topics

pytestmark = pytest.mark.kafka


@pytest.fixture
def supervisor(kafka_settings):
    runner = CliRunner(env=environment(kafka_settings))
    return lambda *words: runner.invoke(app, words, catch_exceptions=False).stdout


def test_the_kill_switch_is_stored_and_the_supervisor_hears_of_it(supervisor, kafka_settings):
    async def inputs():
        async with reader(kafka_settings.kafka, [topics.TELEMETRY]) as source:
            return [decode(record.value) async for record in source.to_end()]

    assert "not stopped" in supervisor("resume")
    supervisor("stop", "--by", "ops", "--reason", "a \x1b[2Jmigration")
    status = supervisor("status")
    assert "ENGAGED by ops" in status and "migration" in status and "\x1b" not in status
    assert "Resumed" in supervisor("resume", "--by", "lead")
    assert json.loads(supervisor("status", "--json"))["stopped"] is False
    assert [(it.enabled, it.by) for it in asyncio.run(inputs())] == [(False, "ops"), (True, "lead")]


def test_the_audit_is_filtered_and_shows_each_decision_once(supervisor, kafka_settings):
    def decision(name, issue, ago):
        fields = {"decision": "requeue", "cause": "dropped", "dry_run": True, "reason": name}
        return Decision(id=name, time=time.time() - ago, fleet="acme", issue_id=issue, **fields)

    async def publish(*decisions):
        await ensure_topics(kafka := kafka_settings.kafka, [topics.AUDIT])
        async with clients.producer(kafka) as producer:
            for value in [b"junk", *(it.to_json() for it in decisions)]:
                await producer.send_and_wait(kafka.named(topics.AUDIT), value)

    def ids(*flags):
        return [json.loads(it)["id"] for it in supervisor("audit", "--json", *flags).splitlines()]

    old, other, new = decision("old", "A", 7200), decision("other", "B", 9), decision("new", "A", 5)
    asyncio.run(publish(old, other, other, new))
    assert ids() == ["old", "other", "new"]
    assert ids("--issue", "A", "--since", "1h") == ["new"]
    assert supervisor("audit", "--limit", "1").endswith("acme/A  requeue (dropped, dry run): new\n")


def test_an_absent_broker_is_one_line_of_error(tmp_path):
    ran = wakewatch("supervisor", "status", "--broker", f"127.0.0.1:{free_port()}", cwd=tmp_path)
    [line] = ran.stderr.splitlines()
    assert (ran.returncode, "cannot connect to Kafka" in line) == (2, True)
