"""The board beside real workers: from events on Kafka to the API, and back to a scenario."""

import json
import subprocess

import httpx
import pytest

from tests.conftest import ROOT
from tests.support.processes import WAKEWATCH, eventually, free_port, running

pytestmark = pytest.mark.kafka

SCENARIO = ROOT / "tests" / "scenarios" / "three-loops-in-a-busy-fleet"


def incidents_in(live, events, until):
    replayed = live.run("replay", events, "--json", "--until", until)
    assert replayed.returncode == 0, replayed.stderr
    outputs = map(json.loads, replayed.stdout.splitlines())
    return {it["incident_id"] for it in outputs if it["type"] == "escalation.raised"}


def holds_everything(port):
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as worker:
        metrics, is_ready = worker.get("/metrics").text, worker.get("/readyz").is_success
    held = ('{stage="issues"} 2.0', '{stage="fleet"} 1.0')
    return is_ready and all(f"wakewatch_partitions{it}" in metrics for it in held)


def test_it_shows_what_two_workers_judge_and_exports_a_false_alarm_that_replays(live):
    events = SCENARIO.with_suffix(".jsonl")
    label = json.loads(SCENARIO.with_suffix(".json").read_text())

    def worker(port):
        command = [*WAKEWATCH, "worker", "--clock", "events", "--port", port]
        return running(command, env=live.env, cwd=live.folder, stderr=subprocess.DEVNULL)

    def judged_to_the_end():
        return (live.get("/status")["freshness"]["judged_until"] or "") >= label["until"]

    with worker(last := free_port()):
        with worker(free_port()):
            assert live.run("send", events, "--until", label["until"]).returncode == 0
            expected = incidents_in(live, events, label["until"])
            eventually(judged_to_the_end, what="the workers")
            eventually(lambda: live.get("/incidents", status="all")["total"] == len(expected))
        # One that is stopped in the middle of a rebalance sends no last pulse.
        eventually(lambda: holds_everything(last), what="the other worker to take over")

    eventually(lambda: "has stopped" in (live.get("/status")["freshness"]["message"] or ""), 30)
    incidents = live.get("/incidents", status="all")["items"]
    assert {it["incident_id"] for it in incidents} == expected
    assert {it["issue_id"] for it in incidents} == set(label["stuck"])
    worst = live.get("/issues", limit=1)["items"][0]
    assert worst["state"] == "zombie"
    assert worst["reason"] and worst["timeline"]

    assert live.run("ack", worst["issue_id"], "--false-alarm", "--by", "on-call").returncode == 0
    written = live.run("explain", worst["issue_id"], "--export", "out").stdout.split()
    wanted = json.loads((live.folder / written[0]).read_text())
    assert wanted["stuck"] == {}
    assert incidents_in(live, written[1], "+0") == {worst["incident"]["incident_id"]}
