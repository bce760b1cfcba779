"""On the wall clock too, a worker says what `replay` would, however it is delayed."""

import time
from datetime import UTC, datetime

import pytest

from tests.faults import oracle, workload
from tests.faults.victim import STEPS, Trap
from tests.support.processes import eventually
from wakewatch_schemas import Heartbeat, RunFinished, RunStarted, Wakeup, topics
from wakewatch_schemas.events import order_of

pytestmark = pytest.mark.kafka


@pytest.fixture
def settings(settings):
    return settings.changed(worker={"clock": "wall", "instance_id": "only"})


def at(moment):
    return datetime.fromtimestamp(round(moment, 3), UTC)


def test_a_days_backlog_with_telemetry_far_behind(rig, seed, size, report):
    """Runs that live only by their heartbeats look silent to whoever reads the runs first."""
    now = time.time()
    start = now - 24 * workload.HOUR
    events = workload.mixed(seed, stories=size(10, 100), start=start)
    runs, beats = size(30, 600), 1000
    for n in range(runs):
        run = {"issue_id": f"long-{n}", "run_id": f"long-{n}", "fleet": "builds"}
        began = start + n * 10 * workload.HOUR / runs
        events.append(RunStarted(id=f"{n}s", time=at(began), **run))
        events += (Heartbeat(id=f"{n}.{k}", time=at(began + 30 * k), **run) for k in range(beats))
        events.append(
            RunFinished(id=f"{n}f", time=at(began + 30 * beats), status="succeeded", **run)
        )
    events.sort(key=order_of)
    rig.send(events)

    worker = rig.start(Trap(STEPS[4], "issues"), batch=0.1)
    eventually(lambda: not worker.alive)
    rig.start()
    rig.wait_for(now)

    report(oracle.check(rig, events, now, before=now), events=len(events), kills=1)
    assert not any(b"long-" in record.value() for record in rig.records(topics.ESCALATIONS))


def test_kills_while_timers_fire_in_real_time(rig, chance, size, report):
    """Loops of recovery wakes and failing runs are made up as time passes."""
    rig.settings = rig.settings.changed(rules={"settle": 1}, worker={"grace": 4})
    kills, events = size(2, 20), []

    def lap():
        number, now = len(events), time.time()
        issue = {"issue_id": f"live-{chance.randrange(4 * kills)}", "agent_id": "builder"}
        run = issue | {"run_id": f"r{number}"}
        status = chance.choice(["succeeded", "failed"])
        fresh = [
            Wakeup(id=f"w{number}", time=at(now), recovery=True, **issue),
            RunStarted(id=f"s{number}", time=at(now + 0.01), **run),
            RunFinished(id=f"f{number}", time=at(now + 0.02), status=status, **run),
        ]
        rig.send(fresh)
        events.extend(fresh)
        time.sleep(0.2)

    for _ in range(kills):
        worker = rig.start(Trap(chance.choice(STEPS), chance.choice(["issues", "fleet"])))
        eventually(lambda it=worker: lap() or not it.alive, what="the trap to spring")
    rig.start()
    end = time.time() + 2
    rig.wait_for(end)

    events.sort(key=order_of)
    report(oracle.check(rig, events, end, before=end), events=len(events), kills=kills)
