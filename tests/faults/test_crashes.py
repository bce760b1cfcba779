"""Workers are killed, frozen, started and stopped, and the outputs are still replay's."""

import signal
import time
from itertools import product

import pytest

from tests.faults import oracle, workload
from tests.faults.victim import STEPS, Trap
from tests.faults.workload import end_of
from tests.support.processes import eventually
from wakewatch_schemas import topics

pytestmark = pytest.mark.kafka


def feed_the_rest(rig, parts):
    for part in parts:
        rig.send(part)


def test_kill_at_each_step_of_a_commit(rig, seed, chance, size, report):
    stages = ["issues", "fleet"]
    each = size(zip(STEPS, stages * 3, strict=True), list(product(STEPS, stages)) * 5)
    traps = [Trap(*place) for place in each]
    chance.shuffle(traps)
    events = workload.mixed(seed, stories=5 * len(traps), hours=len(traps) * 2)
    parts = workload.slices(events, 12 * len(traps))
    for trap in traps:
        worker = rig.start(trap, instance_id="only")
        rig.feed_until(parts, lambda it=worker: not it.alive)
        assert worker.process.exitcode == -signal.SIGKILL, worker.log.read_text()
    rig.start(instance_id="only")
    feed_the_rest(rig, parts)
    rig.finish(end_of(events))

    tally = oracle.check(rig, events, end_of(events))
    assert tally.duplicates, "some kills came after outputs were sent, so those are sent again"
    oracle.check_caps(rig)
    report(tally, events=len(events), kills=len(traps))


def test_kill_at_random_moments(rig, seed, chance, size, report):
    kills = size(4, 60)
    events = workload.mixed(seed, stories=7 * kills, hours=kills)
    parts = workload.slices(events, 5 * kills)
    for _ in range(kills):
        worker = rig.start(instance_id="only")
        if chance.random() < 0.8:  # The rest die while they join or recover.
            worker.ready()
        for _ in range(chance.randint(1, 4)):
            rig.send(next(parts, []))
            time.sleep(chance.uniform(0, 0.4))
        assert worker.alive, worker.log.read_text()
        worker.kill()
    rig.start(instance_id="only")
    feed_the_rest(rig, parts)
    rig.finish(end_of(events))

    report(oracle.check(rig, events, end_of(events)), events=len(events), kills=kills)
    oracle.check_caps(rig)


def test_workers_join_and_leave_under_load(rig, seed, chance, size, report):
    rounds = size(1, 6)
    events = workload.mixed(seed, stories=27 * rounds, hours=20 * rounds)
    parts = workload.slices(events, 120 * rounds)
    workers = [rig.start()]

    def shared_out():
        held = [it.metric("partitions", stage="issues") for it in workers]
        return all(held) and sum(held) == 3

    def under_load():
        rig.send(next(parts, []))
        return shared_out()

    for _ in range(rounds):
        for _ in range(2):
            workers.append(rig.start())
            eventually(under_load, what="the new worker to get a partition")
        for leave in ("stop", "kill"):
            getattr(workers.pop(chance.randrange(len(workers))), leave)()
            eventually(under_load, what="the others to take over")
    feed_the_rest(rig, parts)
    rig.finish(end_of(events))

    report(oracle.check(rig, events, end_of(events)), events=len(events), kills=rounds)
    oracle.check_caps(rig)


def test_a_frozen_worker_wakes_after_another_took_over(rig, seed, chance, size, report):
    traps = size(
        [Trap(STEPS[1], "issues", signal.SIGSTOP)],
        [Trap(*each, signal.SIGSTOP) for each in product(STEPS, ["issues", "fleet"])],
    )
    events = workload.mixed(seed, stories=size(27, 150), hours=4 * len(traps))
    parts = workload.slices(events, 24 * len(traps))
    for trap in traps:
        frozen = rig.start(trap)
        rig.feed_until(parts, lambda it=frozen: it.frozen)
        heir = rig.start().ready()
        before = rig.judged()
        rig.feed_until(parts, lambda since=before: rig.judged() > since)

        frozen.signal(signal.SIGCONT)
        eventually(lambda it=heir: it.metric("partitions", stage="issues") < 3, what="its return")
        frozen.ready()
        if trap.step in STEPS[:3]:
            assert frozen.metric("worker_restarts_total"), "its commit must have been refused"
        frozen.stop()
        heir.stop()
    rig.start()  # Whatever the frozen workers wrote to the changelogs would show now.
    feed_the_rest(rig, parts)
    rig.finish(end_of(events))

    report(oracle.check(rig, events, end_of(events)), events=len(events), freezes=len(traps))
    oracle.check_caps(rig)


@pytest.mark.parametrize("topic", ["wakewatch.issues-changelog", topics.ESCALATIONS])
def test_the_broker_refuses_a_send(rig, topic, seed, size, report):
    events = workload.mixed(seed, stories=size(20, 100))
    first, second, third = workload.slices(events, 3)
    worker = rig.start(stall_after=2).ready()
    rig.send(first)
    rig.finish(first[-1].time.timestamp())

    rig.configure(topic, max_message_bytes=100)
    rig.send(second)
    rig.send(third)
    eventually(lambda: worker.metric("worker_restarts_total"), what="a send to fail")
    eventually(lambda: worker.get("/healthz").status_code == 503, what="/healthz to fail")
    rig.configure(topic, max_message_bytes=1_048_588)
    rig.finish(end_of(events))

    report(oracle.check(rig, events, end_of(events)), events=len(events))
