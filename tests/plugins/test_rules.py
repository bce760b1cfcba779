"""A plugin's rules: those of the docs, each trait, and each way of failing."""

import importlib
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
import pytest

from tests.conftest import ROOT
from tests.core.test_stages import restart
from tests.core.test_unwatched import sleep
from tests.deliver.doubles import receiver
from tests.deliver.outputs import SECRET
from tests.plugins import odd_rules
from tests.support.processes import (
    WAKEWATCH,
    environment,
    eventually,
    free_port,
    running,
    wakewatch,
)
from wakewatch.core.causes import causes
from wakewatch.health.issue import Issue
from wakewatch.settings import Settings
from wakewatch.testing import Story
from wakewatch_schemas import Rejected

PAGE = (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
REVIEW, PUSHES, TEST = re.findall(r"(?s)```python\n(.*?)```", PAGE.partition("## A rule")[2])[:3]
ODD = [odd_rules.__name__]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Outside the checkout, with the docs' two rules as `my_rules`."""
    folder = tmp_path_factory.mktemp("plugin")
    (folder / "my_rules.py").write_text(REVIEW + PUSHES)
    sys.path.append(str(folder))
    importlib.invalidate_caches()
    yield folder
    sys.path.remove(str(folder))


def odd(name, **table):
    return {"plugins": ODD, "rules": {name: {"enabled": True} | table}}


def test_the_recipes_are_short_and_their_own_test_passes(folder):
    assert all(len([it for it in code.splitlines() if it]) < 30 for code in (REVIEW, PUSHES))
    exec(TEST, scope := {})
    scope["test_the_fourth_force_push_is_escalated"]()


def test_a_rule_on_time_is_raised_once_whatever_else_happens_and_ends_by_itself(folder):
    story = Story(plugins=["my_rules"], agents={"agent-B": {"long_review": {"after": "2d"}}})
    story.update("A", status="waiting")
    story.update("B", status="waiting")
    story.wait("25h")
    story.progress()
    story.update(by="human", title="Any news?")
    story.wait("1h")
    assert [(story.minute(it), it.reason) for it in story.raised] == [
        (1440.5, "In review for over 24 h.")
    ]
    story.update(status="closed")
    story.wait("1d")
    assert (story.causes[1:], story.resolutions) == ([("B", "long_review")], ["closed"])


def test_a_status_that_is_told_late_counts_from_its_own_time_as_in_a_replay(folder):
    story = Story(plugins=["my_rules"])
    story.wait("1m")
    for issue in "ABC":
        story.update(issue, status="waiting", ago="23h")
    story.update("B", status="waiting")  # said again, which changes nothing
    story.update("C", status="open")
    story.update("C", status="waiting")
    restart(story, plugins=["my_rules"])
    story.wait("2h")
    assert [(it.issue_id, story.minute(it)) for it in story.raised] == [("A", 61.5), ("B", 61.5)]


def test_a_backlog_whose_old_status_has_ended_raises_nothing(folder):
    story = Story(plugins=["my_rules"])
    story.wait("1m")
    story.update(status="waiting", ago="3d")
    story.wait("5s")
    story.update(status="closed", ago="47h")
    story.wait("2d")
    assert not story.raised


@pytest.mark.parametrize("first_seen_is_stored", [True, False])
def test_a_status_that_never_changed_has_not_lasted_for_ever(first_seen_is_stored, monkeypatch):
    story = Story(**odd("long_open"))
    story.wait("1m")
    if not first_seen_is_stored:  # as in the records of format 1
        monkeypatch.setattr("wakewatch.core.issues.Issue", lambda *ids, **_: Issue(*ids))
    story.progress()
    story.wait("2h")
    assert [(it.cause, story.minute(it)) for it in story.raised] == [("long_open", 61.5)]


def test_a_state_outlasts_a_restart_and_progress_and_counts_a_repeat_once(folder):
    story = Story(plugins=["my_rules"])
    for number in range(4):
        assert not story.raised
        story.watchdog.feed(story.tell("x.force_push", id=f"push-{number}"))
        story.progress()
        restart(story, plugins=["my_rules"])
        story.wait("1m")
    assert [it.reason for it in story.raised] == ["It has had 4 force-pushes."]


def test_a_rule_on_spend_is_asked_as_soon_as_there_is_some():
    story = Story(**odd("dear"))
    run = story.start()
    story.wait("1m")
    story.tell("run.usage", run_id=run, cost_usd=11)
    story.wait("1m")
    assert story.alarms == [("A", "dear", "high", "notify")]
    assert story.minute(story.raised[0]) == 1.5


def test_a_fresh_start_clears_the_state_of_a_rule_that_says_so_and_its_run_is_aborted():
    story = Story(**odd("many_tools"))
    run = story.start()
    for _ in range(2):
        for tool in "abc":
            story.tell("run.tool_call", run_id=run, tool=tool)
        story.wait("5m")
        story.progress()
        story.wait("5m")
    assert story.resolutions == ["progress"] * 2
    assert [(it.cause, it.run_id) for it in story.of("command.abort")] == [("many_tools", run)]


def test_time_that_was_not_watched_does_not_count_for_a_quiet_rule():
    story = Story(**odd("unheard"))
    story.progress()
    story.wait("20m")
    sleep(story, "8h")
    story.wait("1h")
    assert [(it.cause, story.minute(it) - 480) for it in story.raised] == [("unheard", 60.5)]


def test_an_outage_does_not_hide_a_rule_that_is_no_symptom_of_it():
    story = Story(**odd("dear"))
    story.fail(5, "ABC")
    story.tell("run.usage", run_id="r", cost_usd=11)
    story.wait("1m")
    assert story.causes == [(None, "outage"), ("A", "dear")]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"type": "x.unheard_of"}, "unknown_type: no plugin's rule reads 'x.unheard_of'"),
        ({"type": "x.score"}, "missing_field: points is missing"),
        ({"type": "x.score", "points": "many"}, "invalid_field: points: should be a valid integer"),
    ],
)
def test_an_event_that_no_rule_can_read_is_rejected_and_leaves_no_trace(fields, why):
    story = Story(**odd("many_tools"))
    with pytest.raises(Rejected, match=why):
        story.tell(**fields)
    assert not story.watchdog.issues.take_changes().records


@pytest.mark.parametrize("how", list(odd_rules.MISBEHAVIOUR)[:-2])
def test_a_rule_that_fails_is_one_incident_and_the_others_go_on(how):
    story = Story(**odd("unruly", how=how))
    story.laps(4, "AB", wake={"recovery": True})
    story.wait("1m")
    assert story.causes == [(None, "plugin_failed"), ("A", "recovery_loop"), ("B", "recovery_loop")]
    assert story.watchdog.fleet.fleet_incidents()[0].issue_ids == ["A", "B"]
    restart(story, **odd("unruly"))
    story.wait("6m")
    assert story.resolutions == ["recovered"]


def test_the_incident_names_the_line():
    story = Story(**odd("unruly", how="raises"))
    story.wake()
    story.wait("1s")
    assert re.search(r"ZeroDivisionError: .* \(odd_rules.py, line \d+\)", story.raised[0].reason)
    assert story.why_not()[0].startswith("unruly is set aside")


@pytest.mark.parametrize(
    ("event", "why"),
    [
        ({"type": "run.tool_call", "run_id": "r", "tool": "t" * 3000}, "over the limit"),
        ({"type": "x.score", "points": 1}, "Expected `str`, got `int`"),
    ],
)
def test_a_state_that_could_not_be_stored_sets_its_rule_aside(event, why):
    story = Story(**odd("many_tools"))
    story.tell(**event)
    story.wait("1s")
    assert why in story.raised[0].last_error


def test_a_due_time_counted_from_something_that_never_happened_is_none():
    story = Story(**odd("unmoved"))
    story.wake()
    assert story.watchdog.issues.take_changes().summaries
    assert story.why_not() == ["unmoved: it has an hour"]


def test_a_rule_cannot_spoil_the_record():
    story = Story(**odd("unruly", how="spoils the issue"))
    story.laps(3, wake={"recovery": True})
    restart(story, **odd("unruly", how="spoils the issue"))
    story.wait("4m")
    assert story.causes == [("A", "recovery_loop")]


def test_a_rule_that_always_wants_another_look_gets_one_a_second():
    story = Story(**odd("unruly", how="never rests"))
    odd_rules.ASKED.clear()
    story.wake()
    story.wait("100s")
    assert len(odd_rules.ASKED) == 101


def test_causes_are_worded_by_their_rules(folder):
    known = causes(Settings.of({"plugins": ["my_rules", *ODD]}))
    assert known["long_review"] == "It has waited for a review for 24 h."
    assert known["dear"] == "It has spent too much {of something}."
    assert known["auth_required"].startswith("The last 5 runs failed")


def lines(*events):
    return "\n".join(json.dumps({"time": time.time(), "issue_id": "A"} | it) for it in events)


def pushes(*ids):
    return [{"id": it, "type": "x.force_push"} for it in ids]


def test_replay_loads_the_plugins_of_the_settings(folder):
    (config := folder / "replay.toml").write_text('plugins = ["my_rules"]')
    waiting = {"id": "w", "type": "issue.updated", "issue_id": "B", "status": "waiting"}
    events = lines(*pushes(*"abcd"), waiting, {"id": "e", "type": "x.other"})
    done = wakewatch("replay", "-", "--json", "--until", "+2d", "-c", config, input=events)
    raised = [it for it in map(json.loads, done.stdout.splitlines()) if "severity" in it]
    assert [it["cause"] for it in raised] == ["force_pushes", "long_review"]
    assert "no plugin's rule reads 'x.other'" in done.stderr


def test_replay_compares_settings_with_and_without_a_plugin(folder):
    (plugged := folder / "plugged.toml").write_text('plugins = ["my_rules"]')
    (plain := folder / "plain.toml").write_text("")
    for ours, theirs, change in [(plain, plugged, "new"), (plugged, plain, "dropped")]:
        flags = ("--until", "+1h", "-c", ours, "--compare", theirs)
        done = wakewatch("replay", "-", *flags, input=lines(*pushes(*"abcd")))
        assert re.search(f"{change} +A  force_pushes", done.stdout)


@pytest.mark.kafka
def test_up_keeps_a_rules_state_and_timers_across_a_restart(folder, kafka_settings):
    config, port, env = folder / "up.toml", free_port(), environment(kafka_settings)

    @contextmanager
    def up():
        with running([*WAKEWATCH, "up", "-c", config], env=env, stdout=subprocess.DEVNULL):
            yield

    def send(*events):
        eventually(lambda: not wakewatch("send", "-", input=lines(*events), env=env).returncode)

    def why_not():
        try:
            answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/issues/A", trust_env=False)
        except httpx.TransportError:
            return None
        return answer.is_success and answer.json()["issue"]["why_not"]

    with receiver() as server:
        config.write_text(f"""
            plugins = ["my_rules"]
            rules = {{settle = "1s", long_review.after = "8s"}}
            worker.port = 0
            ingest.enabled = false
            web = {{port = {port}, token = "t"}}
            deliver.port = 0
            deliver.webhook.ops = {{url = "{server.url}", secret = "{SECRET}", dry_run = false}}
        """)
        with up():
            waiting = {"id": "w", "type": "issue.updated", "issue_id": "B", "status": "waiting"}
            send(*pushes(*"abc"), waiting)
            eventually(lambda: why_not() == ["3 of the 4 force-pushes that force_pushes needs"])
        with up():
            send(*pushes(*"cd"))
            eventually(lambda: len({it.json["data"]["id"] for it in server.requests}) > 1)
    assert {it.json["data"]["reason"] for it in server.requests} == {
        "In review for over 8 s.",
        "It has had 4 force-pushes.",
    }
