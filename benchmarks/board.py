"""How fast the real board answers with 100,000 issues on a real Kafka.

python benchmarks/board.py --broker HOST:PORT [--issues N]
"""

import argparse
import asyncio
import os
import random
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

import httpx
import psutil

from wakewatch.kafka import clients
from wakewatch.kafka.topics import ensure_topics, partition_counts
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas import EscalationRaised, Evidence, topics
from wakewatch_schemas.summaries import IssueSummary, Pulse, Summary, summary_key

REPEATS = 20
STATES = {"zombie": 3, "stalled": 5, "working": 30, "idle": 62}
LAP = ["wake", "started", "succeeded", "progress"]


def summaries(count: int) -> Iterator[tuple[bytes, Summary]]:
    """A seeded fleet: 40 moments on each issue's timeline, and an incident for each zombie."""
    chance, now = random.Random(1), time.time()
    for number in range(count):
        [state] = chance.choices(list(STATES), list(STATES.values()))
        shared = {
            "time": now - chance.uniform(0, 86_400),
            "fleet": f"fleet-{number % 10}",
            "issue_id": f"ACM-{number}",
            "agent_id": f"agent-{number % 2000}",
            "title": f"Move service {number} to the new billing schema",
            "evidence": Evidence(wakes=10, runs=10, cost_usd=chance.expovariate(0.3)),
        }
        timeline = [(now - 60 * (40 - step), LAP[step % 4]) for step in range(40)]
        issue = IssueSummary(**shared, state=state, since=shared["time"], timeline=timeline)
        yield summary_key("issue", issue.fleet, issue.issue_id), issue
        if state == "zombie":
            why = {"severity": "medium", "cause": "churn", "action": "notify", "reason": "Stuck."}
            name = f"i{number}"
            raised = EscalationRaised(**shared, **why, id=name, incident_id=name, scope="issue")
            yield summary_key("incident", name), raised
    yield summary_key("pulse"), Pulse(time=datetime.now(UTC), clock="events")


async def publish(kafka: KafkaSettings, count: int) -> None:
    await ensure_topics(kafka, [topics.SUMMARIES])
    async with clients.producer(kafka, linger_ms=20) as producer:
        for key, summary in summaries(count):
            value = summary.model_dump_json().encode()
            await producer.send(kafka.named(topics.SUMMARIES), value, key)


async def delete_topics(kafka: KafkaSettings) -> None:
    async with clients.admin(kafka) as admin:
        await admin.delete_topics([kafka.named(it) for it in await partition_counts(admin, kafka)])


def measure(http: httpx.Client, board: psutil.Process, count: int) -> None:
    started = time.perf_counter()
    while board.status() != psutil.STATUS_ZOMBIE:
        with suppress(httpx.TransportError):
            if http.get("/status").json()["freshness"]["fresh"]:
                break
        time.sleep(0.2)
    loaded = time.perf_counter() - started
    assert http.get("/issues").json()["total"] == count
    print(f"{count:,} issues: ready in {loaded:.1f} s, {board.memory_info().rss / 1e6:.0f} MB")
    cursor = http.get("/issues?state=idle&limit=1000").json()["next_cursor"]
    paths = {
        "totals": "/status",
        "totals for a search": "/status?q=billing",
        "first page": "/issues?limit=50",
        "a deep page": f"/issues?limit=50&cursor={cursor}",
        "a page of 1,000": "/issues?limit=1000",
        "one agent": "/issues?agent=agent-7",
        "a search that all match": "/issues?q=billing&limit=50",
        "one issue": f"/issues/acm-{count // 2}",
        "incidents": "/incidents?limit=50",
    }
    print(f"{'':26}{'median':>10}{'slowest':>10}")
    for name, path in paths.items():
        took = [http.get(path).raise_for_status().elapsed.total_seconds() for _ in range(REPEATS)]
        print(f"{name:26}{statistics.median(took) * 1000:7.0f} ms{max(took) * 1000:7.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--broker", default="127.0.0.1:9092")
    parser.add_argument("--issues", type=int, default=100_000)
    asked = parser.parse_args()
    kafka = KafkaSettings(broker=asked.broker, prefix=f"bench{uuid4().hex[:8]}.")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    variables = {
        "WAKEWATCH_KAFKA__PREFIX": kafka.prefix,
        "WAKEWATCH_WEB__STALE_AFTER": "1h",
        "WAKEWATCH_WEB__TOKEN": uuid4().hex,
    }
    command = [sys.executable, "-m", "wakewatch", "board", "--broker", asked.broker]
    asyncio.run(publish(kafka, asked.issues))
    with subprocess.Popen([*command, "--port", str(port)], env=os.environ | variables) as board:
        try:
            with httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", timeout=60) as http:
                measure(http, psutil.Process(board.pid), asked.issues)
        finally:
            board.terminate()
            board.wait()
            asyncio.run(delete_topics(kafka))


if __name__ == "__main__":
    main()
