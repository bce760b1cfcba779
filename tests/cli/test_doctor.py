import asyncio
import json
import re
import time

import pytest
from aiokafka.admin import NewTopic
from typer.testing import CliRunner

from tests.deliver.doubles import receiver
from tests.deliver.outputs import START, kill_switch, raised
from tests.support.processes import environment, free_port
from wakewatch.cli.doctor import app
from wakewatch.deliver import outcomes
from wakewatch.deliver.records import heard
from wakewatch.destination import Notice
from wakewatch.kafka import clients
from wakewatch.kafka.control import control_topic
from wakewatch.kafka.store import store
from wakewatch.kafka.topics import (
    DELIVERIES,
    REROUTED,
    SIGNALS,
    ensure_topics,
    partition_counts,
    summary_partition,
)
from wakewatch_schemas import topics
from wakewatch_schemas.summaries import Pulse, summary_key

SLACK = f'deliver.slack.ops.url = "http://127.0.0.1:{free_port()}/"'


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """Gives the exit status, and the findings as lines. All that are not ok must say what to do."""
    monkeypatch.setattr("wakewatch.serving.logs.configure_logs", lambda: None)

    def run(text, settings=None):
        (path := tmp_path / "wakewatch.toml").write_text(text)
        path.chmod(0o644)
        runner = CliRunner(env=environment(settings))
        done = runner.invoke(app, ["--config", str(path), "--json"], catch_exceptions=False)
        findings = [json.loads(line) for line in done.stdout.splitlines()]
        assert all(it["mend"] for it in findings if it["status"] != "ok")
        return done.exit_code, "\n".join(
            "{status} {subject}: {detail}".format(**it) for it in findings
        )

    return run


def test_a_mistake_in_the_settings(doctor):
    status, said = doctor("[deliver]\ndryrun = false")
    assert status == 1 and "did you mean deliver.dry_run?" in said


def test_one_problem_hides_no_other_and_nobody_is_notified(doctor):
    with receiver() as server:
        status, said = doctor(f"""
            kafka.broker = "127.0.0.1:{free_port()}"
            web.host = "0.0.0.0"
            deliver.slack.ops.url = "{server.url}"
            deliver.alertmanager.pager.url = "http://127.0.0.1:{free_port()}"
            deliver.routes = [{{to = "nobody"}}]
            datasources.file = "no-such-sources.yaml"
            opencode.url = "http://127.0.0.1:{free_port()}"
            paperclip.database_url = "postgresql://me:hunter2@127.0.0.1:{free_port()}/paperclip"
        """)
    assert (status, server.requests) == (1, [])
    assert "very-secret" not in said and "hunter2" not in said
    for expected in [
        "holds secrets, and every user",
        "failed credentials: web.host is 0.0.0.0",
        "failed broker: nothing listens",
        "failed Paperclip database",
        "failed OpenCode: cannot reach",
        "failed data sources: cannot read no-such-sources.yaml",
        "ok ops",
        "failed pager: cannot connect",
        "failed routes",
        "warning destinations: a dry run",
    ]:
        assert expected in said


@pytest.mark.kafka
def test_a_fresh_broker_is_fine_and_is_left_as_it_was(doctor, kafka_settings):
    async def counts():
        async with clients.admin(kafka_settings.kafka) as admin:
            return await partition_counts(admin, kafka_settings.kafka)

    _, said = doctor(SLACK, kafka_settings)
    assert "ok broker" in said and "ok topics: 0 exist" in said and asyncio.run(counts()) == {}
    assert doctor("", kafka_settings)[0] == 0


@pytest.mark.kafka
def test_wrong_topics_and_what_is_undelivered(doctor, kafka_settings):
    async def prepare(kafka):
        sizes = {topics.WAKEUPS: 1, topics.RUNS: 2, topics.SUMMARIES: 1}
        async with clients.admin(kafka) as admin:
            await admin.create_topics([NewTopic(kafka.named(it), n, 1) for it, n in sizes.items()])
        case, notice = heard(None, raised(), START), Notice("n", raised())
        case = outcomes.noted(case, "ops", notice, "failed", "410 gone", START)
        async with store(kafka, DELIVERIES) as records, control_topic(kafka) as control:
            await records.write({"incident/i1": case.model_dump_json().encode()})
            await control.say(kill_switch(True))

    asyncio.run(prepare(kafka_settings.kafka))
    text = f"kafka.create_topics = false\n{SLACK}"
    status, said = doctor(text, kafka_settings)
    assert status == 1 and said.count("is not compacted") == 1
    for expected in [
        "these are missing",
        "partitions differ",
        "agent.summaries is not compacted",
        "warning deliverer: none is running",
        "failed ops: 1 not delivered: 410 gone",
        "as soon as the dry run ends: 1",
        "warning kill switch",
    ]:
        assert expected in said


def create(kafka, topics_, **config):
    async def run():
        config_ = {key.replace("_", "."): str(it) for key, it in config.items()}
        new = [NewTopic(kafka.named(it), n, 1, topic_configs=config_) for it, n in topics_.items()]
        async with clients.admin(kafka) as admin:
            await admin.create_topics(new)
        await ensure_topics(kafka, topics_)

    asyncio.run(run())


@pytest.mark.kafka
@pytest.mark.parametrize(
    ("widths", "config", "expected"),
    [
        ({topics.RUNS: 1}, {}, "failed topics: .*1 of 2 partitions, as if a producer had created"),
        ({topics.RUNS: 1}, {"retention_ms": 86_400_000}, "warning topics: .*keeps records for"),
        ({topics.RUNS: 2, REROUTED: 3}, {"retention_ms": -1}, "failed topics: partitions differ"),
        ({SIGNALS: 2}, {"retention_ms": -1}, "failed topics: .*signals has 2 partitions"),
        ({topics.RUNS: 2}, {"cleanup_policy": "compact"}, "failed topics: .*runs is compacted"),
        ({topics.RUNS: 2}, {"max_message_bytes": 9000}, "warning topics: .*9,000 bytes"),
    ],
)
def test_topics_that_others_have_created(doctor, kafka_settings, widths, config, expected):
    create(kafka_settings.kafka, widths, **config)
    status, said = doctor("", kafka_settings)
    assert re.search(expected, said) and status == expected.startswith("failed")


@pytest.mark.kafka
def test_a_worker_that_is_blind_or_gone(doctor, kafka_settings):
    kafka = kafka_settings.kafka

    async def send(topic, value, ago=0):
        await ensure_topics(kafka, [*topics.INPUTS, topics.SUMMARIES])
        key, stamp = summary_key("pulse"), int((time.time() - ago) * 1000)
        async with clients.producer(kafka) as producer:
            await producer.send(kafka.named(topic), value, key, summary_partition(key, 2), stamp)

    def after_pulse(ago=0, **fields):
        value = Pulse(clock="wall", **fields).model_dump_json().encode()
        asyncio.run(send(topics.SUMMARIES, value, ago))
        return doctor("", kafka_settings)[1]

    spot = {"cause": "records_lost", "since": START, "message": "Check by hand."}
    assert "ok worker" in after_pulse()
    assert "failed worker: it cannot see: records_lost" in after_pulse(blind_spots=[spot])
    assert "warning worker: it has stopped" in after_pulse(stopped=True)
    assert "warning worker: none has reported for" in after_pulse(ago=600)
    asyncio.run(send(topics.RUNS, b"{}"))
    assert "and events are waiting" in after_pulse(ago=600)


@pytest.mark.parametrize(
    "lock",
    ['tokens.ana = "hers"', 'user_header = "X-User"\ntrusted_proxies = ["10.0.0.1"]'],
)
def test_named_tokens_or_a_proxy_do_in_place_of_the_boards_token(doctor, lock):
    _, said = doctor(f'kafka.broker = "127.0.0.1:{free_port()}"\n[web]\nhost = "0.0.0.0"\n{lock}')
    assert "failed broker" in said and "failed credentials" not in said
