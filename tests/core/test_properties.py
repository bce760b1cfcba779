"""What must hold for any history. Histories are drawn from seeds, with low thresholds."""

import math
import random
from collections import defaultdict
from datetime import timedelta
from operator import attrgetter

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from wakewatch.core import FleetStage, IssueStage, Watchdog
from wakewatch.core.issues import key_of
from wakewatch.core.packed import Packed
from wakewatch.health.fleet.phases import TRANSITIONS
from wakewatch.settings import Settings
from wakewatch.testing import START
from wakewatch_schemas import ClockTick, SupervisorSwitched, from_mapping
from wakewatch_schemas.decoding import decode_summary
from wakewatch_schemas.events import order_of
from wakewatch_schemas.outputs import LADDER_COMMANDS

EAGER = Settings.model_validate(
    {
        "rules": {
            "crash_loop": {"runs": 3, "high_runs": 4},
            "churn": {"runs": 3, "high_runs": 5},
            "runaway": {"runs": 6},
            "over_budget": {"agent_usd": 150, "fleet_usd": 250},
            "outage": {"issues": 2},
            "agent_failing": {"issues": 2},
            "mass_silence": {"issues": 2},
            "mass_stall": {"issues": 2},
            "tool_failing": {"issues": 2},
            "breeding": {"generations": 2},
            "storm": {"issues": 4},
        },
        "supervisor": {"stage": "all", "breaker_failures": 2},
    }
)
TOLD_WITHIN = timedelta(days=4, hours=4)
"""The longest holds, one after another: `pardoned`, `queued` or `blocked`, and `retrying`."""
seeds = st.integers(0, 2**32)
quick = settings(max_examples=25, phases=[Phase.generate])


def history(seed, length=300, fleets=("default",)):
    draw = random.Random(seed)
    issues = "ABCDEF"[: draw.randint(1, 6)]
    failing = draw.choice([0.2, 0.9])
    time, live, events = START, defaultdict(list), []
    for number in range(length):
        time += timedelta(seconds=draw.choices([0, 1, 40, 700, 9000], [20, 30, 40, 6, 1])[0])
        issue = draw.choice(issues)
        fields = _step(draw, live[issue], f"r{number}", failing)
        base = {"id": f"e{number}", "time": time, "issue_id": issue, "agent_id": draw.choice("xy")}
        base["fleet"] = fleets[ord(issue) % len(fleets)]
        events.append(from_mapping(base | fields))
    return sorted(events, key=order_of)


def _step(draw, live, new_run, failing):
    pick = draw.choice
    kind = draw.choices(["wake", "start", "finish", "work", "issue", "fleet"], [4, 5, 6, 4, 2, 1])[
        0
    ]
    if kind == "wake":
        source = draw.choices(["system", "timer", "human"], [8, 2, 1])[0]
        return {"type": "agent.wakeup", "source": source, "recovery": draw.random() < 0.5}
    if kind == "start" or (not live and kind in ("finish", "work")):
        live.append(new_run)
        return {"type": pick(["run.started"] * 5 + ["run.queued"]), "run_id": new_run}
    if kind == "finish":
        status = "failed" if draw.random() < failing else pick(["succeeded", "cancelled"])
        extra = pick([{}] * 8 + [{"verdict": "BLOCKED"}, {"shipped": 1}, {"datasources": ["d"]}])
        ending = {"status": status, "error_code": pick(["oom", "oom", "quota"])} | extra
        return {"type": "run.finished", "run_id": live.pop()} | ending
    if kind == "work":
        call = {"type": "run.tool_call", "tool": "t", "input_hash": "i", "output_hash": "o"}
        call["error"] = draw.random() < failing
        usage = {"type": "run.usage", "cost_usd": pick([1, 30]), "tokens": 10}
        return pick([{"type": "run.heartbeat"}, call, usage]) | {"run_id": live[-1]}
    if kind == "issue":
        status = {"status": pick(["open", "open", "waiting", "stranded", "closed"])}
        assignee = {"assignee": pick(["agent", "agent", "human"])}
        progress = {"type": "issue.progress", "digest": pick("ab")}
        links = pick(
            [
                {"blocked_by": draw.sample("ABCDEF", draw.randint(0, 2)), "status": "waiting"},
                {"parent_id": pick("ABC")},
                {"due_every_seconds": pick([0, 600])},
            ]
        )
        return {"type": "issue.updated"} | pick([status, status, assignee, progress, links])
    return pick(
        [
            {"type": "datasource.changed", "source_id": "d", "status": pick(["failed", "healthy"])},
            {"type": "source.heartbeat", "producer": "p", "stopping": draw.random() < 0.7},
            {"type": "supervisor.switched", "enabled": draw.random() < 0.8},
        ]
    )


def end_of(events):
    return events[-1].time.timestamp() + 40 * 86_400


def replay(events, until):
    watchdog = Watchdog(EAGER)
    outputs = [output for event in events for output in watchdog.feed(event)]
    return outputs + watchdog.finish(until)


def by_subject(outputs):
    """Order is promised for each key of each topic."""
    grouped = defaultdict(list)
    for output in outputs:
        grouped[output.topic, output.key].append(output.to_json())
    return grouped


@quick
@given(seeds)
def test_duplicates_change_nothing(seed):
    events, draw = history(seed), random.Random(seed)
    repeated = []
    for place, event in enumerate(events):
        repeated.append(event)
        repeated += [draw.choice(events[max(0, place - 60) : place + 1]) for _ in range(place % 3)]
    assert by_subject(replay(repeated, end_of(events))) == by_subject(
        replay(events, end_of(events))
    )


@quick
@given(seeds)
def test_the_order_of_arrival_leaves_no_trace_in_the_order_of_judgement(seed):
    events = history(seed)
    shuffled = random.Random(seed).sample(events, len(events))
    assert sorted(shuffled, key=order_of) == events


@quick
@given(seeds)
def test_saving_and_loading_at_any_point_changes_nothing(seed):
    events, draw = history(seed), random.Random(seed)
    watchdog, outputs = Watchdog(EAGER), []
    stored = {"issues": {}, "fleet": {}}
    for event in events:
        outputs += watchdog.feed(event)
        for name, records in stored.items():
            if draw.random() < 0.3:
                old = getattr(watchdog, name)
                changes = old.take_changes()
                records |= changes.records
                for summary in filter(None, changes.summaries.values()):
                    decode_summary(summary)
                rebuilt = draw.choice([restored, adopted])
                setattr(watchdog, name, rebuilt(type(old), records, old.clock))
    outputs += watchdog.finish(end_of(events))
    assert outputs == replay(events, end_of(events))


def restored(stage_type, records, clock, settings=EAGER):
    stage = stage_type(settings, clock)
    for key, value in reversed(records.items()):
        if value:
            stage.restore(key, value)
    return stage


def adopted(stage_type, records, clock):
    stage, packed = stage_type(EAGER, clock), Packed()
    packed.update({key: value for key, value in records.items() if value})
    assert len(packed) == len(list(stage.adopt(packed)))
    return stage


@quick
@given(seeds, st.integers(2, 4))
def test_partitioning_changes_nothing(seed, partitions):
    events = history(seed)
    end = math.nextafter(end_of(events), math.inf)
    stages, fleet = [IssueStage(EAGER) for _ in range(partitions)], FleetStage(EAGER)
    for event in events:
        stages[ord(event.issue_id) % partitions].apply(event)
    for stage in stages:
        stage.advance(end)
    signals = [signal for stage in stages for signal in stage.take_signals()]
    for signal in sorted(signals, key=lambda signal: signal.order):
        fleet.apply(signal)
    fleet.advance_before(end)
    outputs = [output for stage in [*stages, fleet] for output in stage.take_outputs()]
    assert by_subject(outputs) == by_subject(replay(events, end_of(events)))


@quick
@given(seeds, st.sampled_from([0, 600]))
def test_taking_a_batch_issue_by_issue_changes_nothing(seed, lateness):
    events, draw = history(seed), random.Random(seed)
    events.sort(key=lambda event: event.time.timestamp() + draw.uniform(0, lateness))
    in_turn, apart = IssueStage(EAGER), IssueStage(EAGER)
    while events:
        size = draw.choice([1, 5, 100])
        batch, events = sorted(events[:size], key=order_of), events[size:]
        for event in batch:
            in_turn.apply(event)
        with apart.issue_by_issue(through=batch[-1].time.timestamp()):
            for event in sorted(batch, key=lambda event: event.issue_id):
                apart.apply(event)
        assert apart.clock == in_turn.clock
        assert apart.take_changes() == in_turn.take_changes()
        assert by_subject(apart.take_outputs()) == by_subject(in_turn.take_outputs())
        ours, theirs = (
            sorted(it.take_signals(), key=attrgetter("order")) for it in (apart, in_turn)
        )
        assert ours == theirs


@quick
@given(seeds, st.booleans())
def test_raised_and_resolved_alternate_even_when_events_come_late(seed, late):
    events = history(seed)
    until = end_of(events)
    if late:
        draw = random.Random(seed)
        events.sort(key=lambda event: event.time.timestamp() + draw.uniform(0, 600))
    outputs = replay(events, until)
    assert len({output.id for output in outputs}) == len(outputs)
    open_on, ended, level = {}, set(), {}
    for output in outputs:
        if output.type.startswith("escalation"):
            assert output.incident_id not in ended
            subject = output.issue_id or output.incident_id
        if output.type == "escalation.raised":
            assert open_on.setdefault(subject, output.incident_id) == output.incident_id
            now = {output.severity, output.action} & {"high", "hand_off"}
            assert output.incident_id not in level or now > level[output.incident_id]
            level[output.incident_id] = now
        elif output.type == "escalation.resolved":
            assert open_on.pop(subject) == output.incident_id
            ended.add(output.incident_id)
    assert not set(open_on) & set("ABCDEF"), "a forgotten issue's incident expires"


@quick
@given(seeds)
def test_the_supervisor_keeps_its_limits(seed):
    events = history(seed)
    commands = [it for it in replay(events, end_of(events)) if hasattr(it, "attempt")]
    commands = [it for it in commands if it.type.startswith("command")]
    commands = [it for it in commands if it.type not in LADDER_COMMANDS]
    times, last = [command.time for command in commands], {}
    assert all(times.count(time) <= 3 for time in times)
    for command in commands:
        assert command.attempt <= 3
        before = last.get(command.issue_id)
        assert before is None or command.time - before >= timedelta(minutes=15)
        last[command.issue_id] = command.time


@quick
@given(seeds)
def test_in_the_end_every_issue_is_forgotten(seed):
    events, watchdog = history(seed), Watchdog(EAGER)
    for event in events:
        watchdog.feed(event)
    watchdog.feed(SupervisorSwitched(id="last", time=events[-1].time, enabled=True))
    watchdog.finish(end_of(events))
    assert not any(watchdog.issues.take_changes().records.values())
    assert not +watchdog.issues.census
    kept = [key for key, value in watchdog.fleet.take_changes().records.items() if value]
    assert not [key for key in kept if key.startswith((b"case", b"agent", b"fleet"))]


@quick
@given(seeds, st.sampled_from(["stranded", "hung", "crashing", "unstarted"]))
def test_an_issue_that_stays_stuck_is_raised_or_listed_in_its_own_fleet(seed, how):
    """Whatever went before, and though the rest of the fleet goes on as it likes."""
    events, watchdog = history(seed, 150, ("one", "two")), Watchdog(EAGER)
    stuck_at, who = events[-1].time, {"issue_id": "A", "fleet": "two", "agent_id": "x"}

    def plant(minutes, **fields):
        time = stuck_at + timedelta(minutes=minutes)
        events.append(from_mapping({"id": f"p{len(events)}", "time": time} | who | fields))

    plant(1, type="issue.updated", status="open", assignee="agent")
    plant(2, type="run.started", run_id="last")
    if how != "hung":
        plant(3, type="run.finished", run_id="last", status="succeeded")
    if how == "stranded":
        plant(4, type="issue.updated", status="stranded")
    elif how == "unstarted":
        plant(4, type="agent.wakeup")
    for lap in range(100 * (how == "crashing")):
        plant(
            60 * lap + 5, type="run.finished", run_id=f"c{lap}", status="failed", error_code="oom"
        )
    for event in history(seed + 1, 150, ("one", "two")):
        later = stuck_at + (event.time - START) * 10
        if event.issue_id != "A" and later < stuck_at + TOLD_WITHIN:
            events.append(event.model_copy(update={"id": f"later-{event.id}", "time": later}))

    raised = {}
    for event in [*sorted(events, key=order_of), ClockTick(time=stuck_at + TOLD_WITHIN)]:
        for output in watchdog.feed(event):
            if output.type == "escalation.raised":
                raised[output.incident_id] = output
            elif output.type == "escalation.resolved":
                del raised[output.incident_id]
    raised |= {it.incident_id: it for it in watchdog.fleet.fleet_incidents()}
    assert [
        it for it in raised.values() if it.fleet == "two" and "A" in (it.issue_id, *it.issue_ids)
    ]


@quick
@given(seeds)
def test_the_diagram_has_every_change_of_phase(seed):
    events, issues, fleet = history(seed), IssueStage(EAGER), FleetStage(EAGER)
    for event in events:
        issues.apply(event)
    issues.advance(end_of(events))
    phases = dict.fromkeys("ABCDEF", "quiet")

    def look():
        for issue, before in phases.items():
            after = phases[issue] = fleet.phase(key_of("default", issue))
            ways = TRANSITIONS[before]
            assert (
                after == before
                or after in ways
                or ("quiet" in ways and after in TRANSITIONS["quiet"])
            )

    for signal in sorted(issues.take_signals(), key=lambda signal: signal.order):
        while timer := fleet.timers.pop(signal.time):
            fleet.fire(*timer)
            look()
        fleet.apply(signal)
        look()
