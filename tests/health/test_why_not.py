"""An issue that is not being escalated says why, and until when."""

import json

from tests.support.processes import wakewatch
from wakewatch.testing import Story

RETRY = {"recovery": True}


def test_a_count_says_how_far_it_is_from_its_threshold():
    story = Story()
    story.laps(4)
    assert story.why_not()[0] == "4 of the 6 runs that churn needs"
    story.progress()
    assert story.why_not() == []


def test_a_label_says_when_it_will_escalate_and_then_that_it_is_settling():
    story = Story()
    story.start()
    story.wait("1h")
    assert story.why_not() == ["silent_run: it is given 2 h, until 2026-03-02 11:00 UTC"]
    story.wait("3610s")
    assert story.why_not() == ["the trouble has not yet held for 30 s, until 2026-03-02 11:00 UTC"]
    story.wait("1m")
    assert (story.why_not(), story.causes) == ([], [("A", "silent_run")])


def queue():
    story = Story()
    story.tell("run.queued", "B", run_id="b", agent_id="bo")
    story.laps(9, lasting="20m", agent="bo", wake={"source": "timer"})
    story.wait("90m")
    return story


def test_a_hold_is_named_counted_published_and_withdrawn():
    story = queue()
    fleet, key = story.watchdog.fleet, b'["held","default","B"]'
    assert story.why_not("B") == [
        "held: its agent is working through a queue, until 2026-03-02 14:00 UTC"
    ]
    assert {name for name, count in fleet.holds.items() if count} == {"queued"}
    held = json.loads(fleet.take_changes().summaries[key])
    assert (held["hold"], held["cause"]) == ("queued", "never_started")
    story.wait("1h")
    assert story.causes == [("B", "never_started")]
    assert (fleet.take_changes().summaries[key], sum(fleet.holds.values())) == (None, 0)


def test_an_issue_in_an_outage_names_the_incident():
    story = Story()
    story.fail(8, "ABC", wake=RETRY)
    held, _ = story.watchdog.delays("default", "A")
    assert held.incident_id == story.raised[0].incident_id
    assert story.why_not() == ["held: it is part of the fleet's outage incident"]


def test_a_planned_retry_is_a_hold():
    story = Story(supervisor={"stage": "all"})
    story.laps()
    story.update(status="stranded")
    story.wait("7m")
    assert story.why_not() == ["held: the supervisor is retrying it, until 2026-03-02 12:01 UTC"]


def test_replay_tells_holds_in_their_place_and_what_is_pending_at_the_end():
    events = "\n".join(it.to_json().decode() for it in queue().events)
    held = wakewatch("replay", "-", "--explain", "B", "--until", "+3h", input=events).stdout
    assert 0 < held.index("held: its agent is working through a queue") < held.index("ESCALATED")
    early = "\n".join(events.splitlines()[:7])
    assert "it is given 2 h" in wakewatch("replay", "-", "--explain", "B", input=early).stdout


def test_a_count_that_falls_short_is_said_anew_as_it_ages_out():
    story = Story()
    for _ in range(2):
        story.laps(1)
        story.wait("1h")
    said = []
    for pause in ("21h", "1h", "1h"):
        story.wait(pause)
        said.append([it for it in story.why_not() if "churn" in it])
    assert said == [[f"{runs} of the 6 runs that churn needs"] for runs in (2, 1)] + [[]]
