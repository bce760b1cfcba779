"""Both stages with no broker, driven with care. What does not fail must come out as in `replay`."""

from collections import defaultdict
from math import inf

import pytest

from tests.faults import victim, workload
from tests.runtime.records import fetch, record
from wakewatch.core.packed import Packed
from wakewatch.harness.blind_spots import BLIND_SPOTS
from wakewatch.kafka.dead_letters import DeadLetter
from wakewatch.kafka.topics import SIGNALS
from wakewatch.replay.judging import outputs_of
from wakewatch.runtime import formats
from wakewatch.runtime.formats import Checkpoint, Watermarks
from wakewatch.runtime.merge import Merge
from wakewatch.runtime.partitions import FleetPartition, IssuePartition
from wakewatch.runtime.process import Process, StartOver
from wakewatch.settings import Settings
from wakewatch_schemas import ClockTick, RunFinished, Usage, topics

SETTINGS = Settings().changed(
    worker={"clock": "events"},
    supervisor={"stage": "all"},
    rules={"over_budget": {"issue_usd": 100}},
)


@pytest.fixture(autouse=True)
def bugs(monkeypatch):
    for bug in victim.bugs():
        monkeypatch.setattr(*bug)
    yield
    BLIND_SPOTS.reset()


def carefully(events, until):
    """The outbox of both stages, by topic."""
    process, widths, merge = Process(SETTINGS), {topics.SUMMARIES: 1}, Merge(0, wall=False)
    with pytest.raises(StartOver), process.judging():
        raise ZeroDivisionError
    issues = IssuePartition(process, widths, 0, Checkpoint(1, "murmur2"), merge)
    fleet = FleetPartition(process, widths, Checkpoint(1, "murmur2"))
    for partition in issues, fleet:
        list(partition.steps.adopt(Packed()))
    records = [
        record(it, n, arrival=until) for n, it in enumerate([*events, ClockTick(time=until)])
    ]
    issues.lanes[topics.RUNS].hold(issues.intake.read(records, until).entries)
    issues.judge(inf)
    batch, _ = issues.take()
    bulletins = [it.value for it in batch.internal if it.topic == SIGNALS]
    bulletins.append(formats.encode(Watermarks({0: issues.watermark})))
    fleet.read(fetch([record(it, n) for n, it in enumerate(bulletins)], 0))
    said = defaultdict(list)
    for message in batch.checkpoint.outbox + fleet.take()[0].checkpoint.outbox:
        said[message.topic].append(message)
    return said


@pytest.mark.parametrize("where", ["event", "size", "storing", "timer", "signal", "fleet timer"])
def test_a_failure_leaves_every_other_issue_as_replay_has_it(where):
    events = workload.mixed(1, stories=8)
    until = workload.end_of(events)
    name, middle = victim.POISON[where], events[len(events) // 2].time
    about = {"issue_id": name, "fleet": "apart", "run_id": "r"}
    poisoned = [Usage(id=name, time=middle, cost_usd=5000, **about)]
    if where == "fleet timer":  # A run's end is remembered for a while.
        poisoned = [RunFinished(id="f", time=middle, status="failed", **about)]
    said = carefully([*events, *poisoned], until)

    for topic in (topics.HEALTH, topics.VERDICTS, topics.ESCALATIONS, topics.AUDIT):
        expected = [it.to_json() for it in outputs_of(events, SETTINGS, until) if it.topic == topic]
        assert [it.value for it in said[topic] if b'"apart"' not in it.value] == expected
    causes = [DeadLetter.from_headers(it.headers).cause for it in said[topics.DEAD_LETTERS]]
    # An overspend is reported as it begins, and as it ends.
    assert causes == ["internal_error"] * (2 if where == "signal" else 1)
    assert bool(BLIND_SPOTS.current()) == (where in ("timer", "signal", "fleet timer"))


def test_a_fleet_stage_with_no_state_and_lost_signals_asks_for_every_report():
    fleet = FleetPartition(Process(SETTINGS), {topics.SUMMARIES: 1}, Checkpoint(2, "murmur2"))
    fleet.missed(0)
    requests = fleet.take()[0].internal
    assert [it.partition for it in requests] == [0, 1]
    assert {ClockTick.model_validate_json(it.value).time.year for it in requests} == {1971}
