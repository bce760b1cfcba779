"""Hooks over HTTP, access, and Kafka's absence."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx
import pytest

from tests.support.processes import environment, free_port, wakewatch
from tests.support.sources import of_type
from wakewatch.cli.ingest import mappers
from wakewatch.ingest import link, server
from wakewatch.kafka.clients import KafkaUnreachable
from wakewatch.settings import Settings
from wakewatch_schemas import RunFinished, Wakeup

HOOKS = "/v1/claude-code/hooks"
PROMPT = {"session_id": "s1", "prompt_id": "p1", "hook_event_name": "UserPromptSubmit"}
EVENT = {"id": "w1", "type": "agent.wakeup", "time": "2026-03-02T09:15:00Z", "issue_id": "A"}


@pytest.mark.kafka
def test_a_hook_is_answered_with_no_body(server, issue, in_kafka):
    for _ in range(2):
        response = server.post(HOOKS, json=PROMPT, headers={"Wakewatch-Issue": issue.encode()})
        assert (response.status_code, response.content) == (204, b"")
    assert len({it.id for it in of_type(Wakeup, in_kafka())}) == 1
    assert "session_id is missing" in server.post(HOOKS, json={}).text


@pytest.mark.kafka
def test_half_an_emoji_does_not_lose_the_end_of_a_turn(server, issue, in_kafka):
    stop = {"session_id": issue, "hook_event_name": "Stop"}
    said = {"last_assistant_message": "\\ud83d \U0001f600 \ud83d"}
    assert server.post(HOOKS, content=json.dumps(stop | said)).status_code == 204
    [finish] = of_type(RunFinished, in_kafka())
    assert finish.messages[0].text == "\\ud83d \U0001f600 \ufffd"


def test_listening_off_loopback_needs_a_token():
    nowhere = Settings().changed(kafka={"broker": f"127.0.0.1:{free_port()}"})
    result = wakewatch("ingest", "--host", "0.0.0.0", "--port", 0, env=environment(nowhere))
    assert result.returncode == 2
    assert "WAKEWATCH_INGEST__TOKEN" in result.stderr


class Broker:
    """Stands in for a broker that can be down, or take events and never acknowledge them."""

    def __init__(self):
        self.state, self.events = "down", []

    @asynccontextmanager
    async def publisher(self, kafka):
        if self.state == "down":
            raise KafkaUnreachable("cannot connect to Kafka")
        yield self

    async def publish(self, events):
        if self.state != "up":
            await asyncio.Event().wait()
        self.events += events


async def test_an_outage_is_503_and_what_hooks_said_meanwhile_is_kept(monkeypatch):
    broker, settings = Broker(), Settings()
    monkeypatch.setattr(link, "publisher", broker.publisher)
    monkeypatch.setattr(link, "RECONNECT_EVERY", 0.01)
    kafka = link.Link(settings.kafka, timeout=0.2)
    app = httpx.ASGITransport(server.application(settings.ingest, kafka, mappers(settings)))
    client = httpx.AsyncClient(transport=app, base_url="http://localhost")

    async def recover():
        broker.state = "up"
        while (await client.get("/readyz")).is_error:
            await asyncio.sleep(0.01)

    maintaining = asyncio.create_task(kafka.maintain())
    for path, body in [("/v1/events", EVENT), ("/v1/traces", {}), (HOOKS, PROMPT)]:
        response = await client.post(path, json=body)
        assert (response.status_code, response.headers["Retry-After"]) == (503, "2")
    await recover()
    assert [it.issue_id for it in of_type(Wakeup, broker.events)] == ["s1"]

    broker.state = "frozen"
    assert (await client.post(HOOKS, json=PROMPT | {"hook_event_name": "Stop"})).status_code == 503
    await recover()
    assert len(of_type(RunFinished, broker.events)) == 1
    assert (await client.post("/v1/events", json=EVENT)).status_code == 200
    maintaining.cancel()
