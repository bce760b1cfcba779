import math
import random
from dataclasses import replace
from functools import partial

import pytest
from pydantic import create_model

from wakewatch.core import FleetStage, IssueStage, issue_id_of
from wakewatch.core.storage import UnknownFormat, fingerprint
from wakewatch.core.timers import Timers
from wakewatch.health import registry
from wakewatch.settings import Settings
from wakewatch.settings.rules import Rules
from wakewatch.testing import Story
from wakewatch_schemas import Rejected


def restart(story, **tables):
    settings = Settings.of(tables)
    for name, kind in (("issues", IssueStage), ("fleet", FleetStage)):
        old = getattr(story.watchdog, name)
        new = kind(settings, old.clock)
        for key, stored in old.take_changes().records.items():
            if stored:
                new.restore(key, stored)
        setattr(story.watchdog, name, new)


def test_a_late_event_starts_its_timers_from_the_clock():
    story = Story()
    story.wait("10h")
    story.start(ago="9h")
    story.wait("119m")
    assert not story.raised
    story.wait("2m")
    assert story.causes == [("A", "silent_run")]


def test_a_late_event_undoes_no_newer_fact():
    story = Story()
    story.wait("1h")
    story.finish("r")
    story.progress()
    story.update(status="closed", title="New")
    story.tell("run.started", run_id="r", ago="10m")
    story.tell("run.heartbeat", run_id="r", ago="9m")
    story.update(status="open", title="Old", ago="20m")
    for _ in range(3):
        story.wake(recovery=True, ago="15m")
    story.update(status="open")
    story.wait("50m")
    assert (story.states, story.raised) == (["idle", "untracked", "idle"], [])


def test_late_progress_forgives_only_what_came_before_it():
    story = Story()
    story.laps(4, wake={"recovery": True})
    story.progress(ago="3.5m")
    story.wait("10m")
    assert (len(story.raised), story.resolutions) == (1, [])
    story.progress(ago="10.5m")
    story.wait("1s")
    assert story.resolutions == ["progress"]


def test_a_late_wake_excuses_the_run_that_it_asked_for():
    story = Story()
    for _ in range(10):
        run = story.start()
        story.wait("10s")
        story.finish(run)
        story.wake(source="timer", ago="11s")
        story.wait("5m")
    story.wait("30m")
    assert not story.raised


def test_over_seven_days_late_is_rejected():
    story = Story()
    story.wait("8d")
    with pytest.raises(Rejected, match="too_late: over 7 days behind"):
        story.wake(ago="7.1d")


def test_a_repeat_from_beyond_memory_is_rejected_and_not_counted():
    story = Story()
    for _ in range(300):
        story.wake(source="timer", outcome="skipped")
    with pytest.raises(Rejected, match="cannot be told from a repeat"):
        story.watchdog.feed(story.events[0])


def test_a_records_size_is_bounded_whatever_its_issue_does():
    story = Story()
    for number in range(3000):
        story.wake(recovery=True)
        run = story.start()
        story.tell("run.queued", run_id=f"q{number}")
        story.tell("run.usage", run_id=run, cost_usd=1, tokens=1)
        story.tell("run.tool_call", run_id=run, tool="t" * 5000, input_hash=str(number))
        story.finish(run, status="failed", error="x" * 5000)
        story.wait("20s")
    (stored,) = story.watchdog.issues.take_changes().records.values()
    assert len(stored) < 20_000


@pytest.mark.parametrize(
    "tables",
    [
        {"rules": {"recovery_loop": {"high_wakes": 2}}},
        {"rules": {"recovery_loop": {"wakes": 50}}},
        {"rules": {"policy": "classic"}},
    ],
)
def test_changing_a_setting_keeps_an_incident_and_pages_nobody(tables):
    story = Story()
    story.laps(4, wake={"recovery": True})
    story.wait("1m")
    restart(story, **tables)
    story.wait("50m")
    assert (len(story.raised), story.resolutions) == (1, [])
    story.progress()
    story.wait("1s")
    assert story.of("escalation.resolved")[0].incident_id == story.raised[0].incident_id


def test_a_shorter_setting_moves_the_timers_that_are_stored():
    story = Story()
    story.start()
    story.wait("5m")
    restart(story, rules={"silent_run": {"label_after": "8m", "escalate_after": "10m"}})
    story.wait("6m")
    assert [story.minute(raised) for raised in story.raised] == [10.5]


def test_a_later_format_is_refused():
    with pytest.raises(UnknownFormat, match="upgrade wakewatch"):
        IssueStage(Settings()).restore(b"key", b"\x02\x80")


def test_a_key_gives_back_its_issue_id():
    story = Story()
    story.wake("3:é:x", fleet="1:ü")
    assert list(map(issue_id_of, story.watchdog.issues.take_changes().records)) == ["3:é:x"]


def test_replaced_timers_neither_fire_nor_pile_up():
    timers = Timers()
    for due in range(100_000, 0, -1):
        timers.set(b"key", float(due))
    assert len(timers._heap) < 2000
    assert [timers.pop(1e9), timers.pop(1e9)] == [(1.0, b"key"), None]


def test_timers_fire_in_order_at_the_time_that_each_was_last_given():
    chance, timers, wanted = random.Random(1), Timers(), {}
    for now in range(5000):
        key, due = b"%d" % chance.randrange(20), now + chance.choice([0, 1, 5, 40, math.inf])
        timers.set(key, due)
        wanted[key] = due
        assert timers.next <= min(wanted.values())
        ripe = sorted((due, key) for key, due in wanted.items() if due <= now)
        assert list(iter(partial(timers.pop, now), None)) == ripe
        wanted = {key: due for key, due in wanted.items() if due > now}


def test_incidents_still_end_in_their_time_after_a_change_of_settings():
    story = Story()
    story.laps(5, "AB", wake={"recovery": True})
    story.tell("run.usage", "C", run_id="r", cost_usd=60)
    story.wait("1m")
    story.update("A", status="closed")
    restart(story, rules={"churn": {"runs": 7}})
    story.wait("25h")
    assert story.resolutions == ["closed", "recovered", "expired"]


def test_a_change_of_settings_does_not_keep_an_incident_whose_cause_had_gone():
    story = Story()
    story.update(due_every_seconds=600)
    story.wait("2h")
    story.laps(1, wake={"source": "timer"})
    story.wait("2m")
    restart(story, rules={"churn": {"runs": 7}})
    story.wait("3h")
    assert (story.causes, story.resolutions) == ([("A", "missed_schedule")] * 2, ["recovered"])


def test_a_change_of_settings_hands_off_a_backstops_incident_only_at_the_next_event():
    story = Story()
    story.laps(4, lasting="3m")
    story.tell("run.usage", run_id="r", cost_usd=200)
    story.wait("5m")
    restart(story, rules={"churn": {"runs": 3}})
    story.wait("10m")
    assert story.alarms == [("A", "over_budget", "high", "notify")]
    story.wake()
    story.wait("1m")
    assert story.alarms[1:] == [("A", "churn", "high", "hand_off")]


def test_a_release_that_changes_a_default_or_a_rule_has_stored_issues_judged_again(monkeypatch):
    before = fingerprint(Settings())
    hasty = create_model("Rules", __base__=Rules, settle=(float, 1.0))
    assert fingerprint(Settings(rules=hasty())) != before
    first, *others = registry.BUILT_IN
    for rules in (others, [replace(first, version=first.version + 1), *others]):
        monkeypatch.setattr(registry, "BUILT_IN", rules)
        assert fingerprint(Settings()) != before


def test_a_quiet_issue_is_judged_by_a_rule_that_is_added_later():
    story = Story()
    story.tell("run.usage", run_id="r", cost_usd=11)
    story.wait("1h")
    restart(story, plugins=["tests.plugins.odd_rules"], rules={"dear": {"enabled": True}})
    story.wait("1m")
    assert story.causes == [("A", "dear")]
