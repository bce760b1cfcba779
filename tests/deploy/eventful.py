"""A few seconds in which everything happens that a dashboard can show."""

import json
import time
from uuid import uuid4

from confluent_kafka import Producer

from tests.support.providers import RATES_PROFILE, rates
from wakewatch_schemas import topics

FLEET = "eventful"
CRASHES = {"healed": ("exit_1", 5), "stuck": ("exit_2", 5), "retried": ("hiccup", 1)}


def settings(provider, folder):
    """What an operator would add to .env: a destination, data sources and shorter waits."""
    provider.routes |= {"/hook": {}, "/rates": rates()}
    sources = [
        {"id": name, "endpoint": f"{provider.url}/{name}", "interval": 1, "profile": RATES_PROFILE}
        for name in ("rates", "gone")
    ]
    (folder / "sources.yaml").write_text(json.dumps({"version": 1, "sources": sources}))
    flaky = {"name": "flaky", "policy": "requeue", "error": "hiccup"}
    return {
        "WAKEWATCH_DATASOURCES__FILE": str(folder / "sources.yaml"),
        "WAKEWATCH_DATASOURCES__PROPOSE": "false",
        "WAKEWATCH_DELIVER__DRY_RUN": "false",
        "WAKEWATCH_DELIVER__WEBHOOK__OPS__URL": f"{provider.url}/hook",
        "WAKEWATCH_DELIVER__WEBHOOK__OPS__SECRET": "whsec_" + "A" * 32,
        f"WAKEWATCH_FLEETS__{FLEET.upper()}__SETTLE": "0.1s",
        f"WAKEWATCH_FLEETS__{FLEET.upper()}__DROPPED__LABEL_AFTER": "0.1s",
        "WAKEWATCH_SUPERVISOR__CLASSES": json.dumps([flaky]),
        "WAKEWATCH_SUPERVISOR__INTERVAL": "1s",
        "WAKEWATCH_SUPERVISOR__PATIENCE": "0.1s",
        "WAKEWATCH_WORKER__GRACE": "0.5s",
    }


def event(kind, issue, ago=0, **fields):
    identity = {"id": uuid4().hex, "type": kind, "time": time.time() - ago}
    return identity | {"fleet": FLEET, "issue_id": issue, "agent_id": issue} | fields


def failures():
    """Two crash loops and one failure that is worth a retry. Each run costs $1, and is late."""
    for issue, (code, laps) in CRASHES.items():
        for lap in range(laps):
            run, ago = {"run_id": f"{issue}-{lap}"}, 60 - 10 * lap
            yield event("run.started", issue, ago, **run)
            yield event("run.usage", issue, ago - 1, tokens=100, cost_usd=1, **run)
            yield event("run.finished", issue, ago - 2, status="failed", error_code=code, **run)


def send_carelessly(broker):
    """As a producer on the host might: a record that is not JSON, and two with no key."""
    producer = Producer({"bootstrap.servers": broker})
    producer.produce(topics.RUNS, b"not JSON", b"stuck")
    for partition in (0, 1):  # at least one is not the issue's
        wake = json.dumps(event("agent.wakeup", "keyless"))
        producer.produce(topics.WAKEUPS, wake, partition=partition)
    assert producer.flush(60) == 0
