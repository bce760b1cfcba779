import asyncio
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.models import model_endpoint, opinion
from wakewatch.core import Watchdog
from wakewatch.kafka.publisher import publisher
from wakewatch.kafka.reading import reader
from wakewatch.models import service
from wakewatch_schemas import RunFinished, decode, topics

pytestmark = pytest.mark.kafka

UNCLEAR = "No luck with the vendor, and that is that."


def finished(run_id, text=UNCLEAR, age=0, **fields):
    return RunFinished(
        id=f"end-{run_id}",
        time=datetime.now(UTC) - timedelta(hours=age),
        issue_id="ACM-1",
        run_id=run_id,
        status="succeeded",
        messages=[{"role": "assistant", "text": text}],
        **fields,
    )


async def verdicts_until(settings, run_id):
    """Run the service until it has published a verdict on that run."""
    running = asyncio.create_task(service.run(settings))
    seen = []
    try:
        async with asyncio.timeout(120), reader(settings.kafka, [topics.TELEMETRY]) as source:
            while run_id not in [event.run_id for event in seen]:
                seen += [decode(record.value) for record in await source.poll(0.2)]
                assert not running.done(), running.exception()
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
    return seen


async def test_only_open_runs_are_asked_about_once_and_the_verdict_reaches_a_person(kafka_settings):
    passed_over = [
        finished("plain", "Task complete."),
        finished("old", age=2),
        finished("measured", expected=1, shipped=0),
        finished("supervisor", title="[A-SUP] Pool"),
    ]
    with model_endpoint(opinion("errored", "It gave up on the vendor")) as (url, requests):
        settings = kafka_settings.changed(model={"base_url": url, "port": 0})
        async with publisher(settings.kafka) as events:
            await events.producer.send(settings.kafka.named(topics.RUNS), b"not json")
            await events.publish([*passed_over, finished("first")])
            await verdicts_until(settings, "first")
            await events.publish([second := finished("second")])
        verdicts = await verdicts_until(settings, "second")
    assert [verdict.run_id for verdict in verdicts] == ["first", "second"]
    assert len(requests) == 2

    watchdog = Watchdog(settings)
    outputs = [*watchdog.feed(second), *watchdog.feed(verdicts[1])]
    outputs += watchdog.finish(second.time.timestamp() + 600)
    assert [it.triage for it in outputs if it.type == "run.judged"] == ["escalate", "errored"]
    [raised] = [it for it in outputs if it.type == "escalation.raised"]
    assert raised.cause == "errored"
