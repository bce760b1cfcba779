"""How a plugin's rule fares beside ours, and through late events, outages and changed settings."""

import pytest

from tests.core.test_stages import restart
from tests.plugins import counting_rules, odd_rules
from wakewatch.testing import Story

PLUGINS = [counting_rules.__name__]
ELSEWHERE = {"other": {"churn": {"runs": 7}}}
BUDGET = {"over_budget": {"issue_usd": 20}}


def story_with(**rules):
    story = Story(plugins=PLUGINS, rules=rules)
    story.wait("1h")
    return story


def trip(story, name, **fields):
    for _ in range(2):
        story.tell(f"x.{name}", **fields)


def own(story):
    return [it[1:] for it in story.alarms if it[0] == "A"]


def spend(story, usd):
    run = story.start()
    story.tell("run.usage", run_id=run, cost_usd=usd)
    story.finish(run)


@pytest.mark.parametrize(
    ("table", "causes"), [({}, ["limit", "over_budget"]), ({"severity": "high"}, ["limit"])]
)
def test_a_backstop_does_not_keep_an_overspending_run_from_being_stopped(table, causes):
    story = story_with(**BUDGET, limit=table)
    run = story.start()
    trip(story, "limit")
    story.wait("2m")
    story.tell("run.usage", run_id=run, cost_usd=25)
    story.wait("2m")
    assert [it.cause for it in story.raised] == causes
    assert story.raised[-1].severity == "high"
    assert [(it.cause, it.run_id) for it in story.of("command.abort")] == [("over_budget", run)]


def test_the_end_of_a_backstop_leaves_what_was_spent_on_the_meter():
    story = story_with(**BUDGET)
    spend(story, 15)
    trip(story, "limit")
    story.wait("5m")
    story.tell("x.limit.reset")
    story.wait("2h")
    assert story.resolutions == ["recovered"]
    spend(story, 15)
    story.wait("1m")
    assert [it.cause for it in story.raised] == ["limit", "over_budget"]


def test_a_backstop_is_one_incident_until_it_has_not_held_for_an_hour():
    story = story_with()
    trip(story, "limit")
    for pause in ("2h", "2h", "50m"):
        story.laps(1, wake={"source": "timer"})
        story.progress()
        story.wait("2h")
        story.tell("x.limit.reset")
        story.wait("50m")
        story.progress()
        trip(story, "limit")
        story.wait(pause)
    assert (story.causes, story.resolutions) == ([("A", "limit")], [])
    story.tell("x.limit.reset")
    story.wait("30m")
    story.progress()
    story.wait("31m")
    assert story.resolutions == ["recovered"]


def test_our_count_starts_over_while_a_plugins_backstop_keeps_the_incident_open():
    story = story_with(**BUDGET)
    trip(story, "limit")
    spend(story, 25)
    story.wait("2h")
    run = story.start()
    story.tell("run.usage", run_id=run, cost_usd=1)
    story.wait("2m")
    assert run not in [it.run_id for it in story.of("command.abort")]
    assert (len({it.incident_id for it in story.raised}), story.resolutions) == (1, [])


@pytest.mark.parametrize("name", ["plain", "limit"])
@pytest.mark.parametrize("how", ["it raises", "its module does"])
def test_a_rule_that_cannot_be_asked_has_not_recovered_and_pages_once(name, how):
    story = story_with()
    trip(story, name)
    story.wait("5m")
    if how == "it raises":
        story.tell(f"x.{name}.break")
    else:
        restart(story, plugins=["no_such_module"])
    for _ in range(2):
        story.wait("1m")
        story.progress()
        story.wait("2h")
    if how != "it raises":
        restart(story, plugins=PLUGINS)
        story.progress()
        story.wait("2h")
    assert ([it for it in story.causes if it[0]], story.resolutions) == ([("A", name)], [])


def test_the_incident_of_a_rule_that_cannot_be_asked_ends_with_its_issue():
    story = story_with()
    trip(story, "plain")
    story.wait("5m")
    story.tell("x.plain.break")
    story.update(status="closed")
    story.wait("6m")
    assert story.resolutions == ["closed"]


def test_the_incident_of_a_plugin_that_was_taken_away_ends_with_the_next_event():
    story = story_with()
    trip(story, "plain")
    story.wait("5m")
    restart(story)
    story.wait("1h")
    story.update(title="Any news?")
    story.wait("6m")
    assert story.resolutions == ["recovered"]


@pytest.mark.parametrize("name", ["plain", "limit"])
@pytest.mark.parametrize("changed_after", ["5m", "610s"], ids=["before", "as it settles"])
def test_another_setting_does_not_stop_a_rise_that_time_brings(name, changed_after):
    story = story_with(**{name: {"high_after": 600}})
    trip(story, name)
    story.wait(changed_after)
    restart(story, plugins=PLUGINS, rules={name: {"high_after": 600}, "churn": {"runs": 7}})
    story.wait("1h")
    said = [(it.severity, story.minute(it)) for it in story.raised]
    assert said == [("medium", 60.5), ("high", 70.5)]


@pytest.mark.parametrize("name", ["plain", "limit"])
def test_a_setting_that_would_raise_it_waits_for_an_event(name):
    story = story_with()
    trip(story, name)
    story.wait("5m")
    for runs in (7, 8):
        restart(story, plugins=PLUGINS, rules={name: {"high_after": 1}, "churn": {"runs": runs}})
        story.wait("20m")
    assert [it.severity for it in story.raised] == ["medium"]
    story.tell(f"x.{name}")
    story.wait("1m")
    assert [it.severity for it in story.raised] == ["medium", "high"]


def test_late_progress_forgives_nothing_that_came_after_it():
    story = story_with()
    trip(story, "fresh")
    story.wait("1m")
    story.progress(ago="5m")
    restart(story, plugins=PLUGINS)
    story.wait("20m")
    assert (story.causes, story.resolutions) == ([("A", "fresh")], [])
    story.progress()
    story.wait("1s")
    assert story.resolutions == ["progress"]


def test_late_events_that_progress_has_forgiven_do_not_count():
    story = story_with()
    story.progress()
    trip(story, "fresh", ago="90s")
    trip(story, "plain", ago="90s")
    story.wait("2m")
    story.tell("x.plain.reset")
    story.wait("10m")
    assert (story.causes, story.resolutions) == ([("A", "plain")], ["recovered"])


def test_late_progress_amid_what_was_counted_clears_it_all():
    story = story_with()
    story.tell("x.fresh", ago="10m")
    story.tell("x.fresh")
    story.progress(ago="5m")
    story.wait("2m")
    assert not story.raised


def test_an_outage_forgives_a_symptom_of_its_time_and_none_that_begins_later():
    story = story_with(symptom={"severity": "high"})
    story.fail(2, "ABCD")
    story.wait("5m")
    trip(story, "symptom", issue="B")
    story.wait("5m")
    story.laps(1, "ABCD")
    story.wait("3h")
    trip(story, "symptom")
    story.wait("2m")
    assert story.alarms[1:] == [("A", "symptom", "high", "hand_off")]
    assert story.why_not("B")[0].startswith("held: an incident of the fleet that has ended")


def test_an_outage_forgives_a_symptom_of_its_time_that_shows_only_while_a_run_is_live():
    story = story_with()
    story.fail(2, "ABCD")
    story.wait("5m")
    trip(story, "live_symptom")
    story.fail(1, "ABCD")
    story.laps(1, "ABCD")
    story.wait("20m")
    story.laps(1)
    assert story.causes == [(None, "outage")]


@pytest.mark.parametrize(("failures", "severity"), [(6, "medium"), (15, "high")])
def test_a_symptom_that_an_outage_holds_back_takes_no_other_trouble_with_it(failures, severity):
    story = story_with(plain={"severity": severity})
    story.fail(failures, "ABCD")
    trip(story, "plain")
    story.wait("20s")
    story.tell("x.plain.reset")  # It must settle, like any other.
    story.wait("5m")
    assert not own(story)
    trip(story, "plain")
    story.wait("31s")
    assert own(story) == [("plain", severity, "hand_off")]
    story.laps(1, "ABCD")
    story.wait("2d")
    assert len(own(story)) == 1


def test_a_quiet_rule_keeps_its_grace_after_a_silent_producer_is_back():
    story = Story(plugins=[odd_rules.__name__], rules={"in_review": {"enabled": True}})
    story.tell("source.heartbeat", producer="p", every_seconds=60)
    story.update(status="waiting")
    story.wait("5h")
    story.tell("source.heartbeat", producer="p", stopping=True)
    story.wait("1m")
    story.update(title="Renamed")
    story.wait("1h")
    assert [(it.cause, story.minute(it)) for it in story.raised[1:]] == [("in_review", 330.0)]


def test_late_progress_after_all_that_was_counted_ends_the_incident():
    story = story_with()
    trip(story, "fresh", ago="10m")
    story.wait("1m")
    story.progress(ago="5m")
    story.wait("1s")
    assert story.resolutions == ["progress"]


def test_progress_that_a_broken_module_missed_clears_its_state_once_it_is_mended():
    story = story_with()
    story.tell("x.fresh")
    story.tell("x.plain")
    restart(story, plugins=["no_such_module"])
    story.progress()
    restart(story, plugins=PLUGINS)
    story.tell("x.fresh")
    story.wait("5m")
    assert not story.raised
    story.tell("x.plain")
    story.wait("1m")
    assert story.causes == [("A", "plain")]


def test_progress_in_a_run_does_not_end_what_is_asked_only_between_runs():
    story = story_with()
    trip(story, "at_rest")
    for _ in range(3):
        story.wait("10m")
        run = story.start()
        story.progress()
        story.finish(run)
    story.wait("10m")
    assert (story.causes, story.resolutions) == ([("A", "at_rest")], [])


@pytest.mark.parametrize("pause", ["0", "5m"])
@pytest.mark.parametrize("hands_off", ["limit", "other_limit", "over_budget"])
@pytest.mark.parametrize("severity", ["medium", "high"])
def test_a_backstop_that_hands_off_is_not_hidden_by_another(hands_off, severity, pause):
    tables = {"limit": {"severity": severity}, "other_limit": {}, "over_budget": {"issue_usd": 20}}
    story = story_with(**tables | {hands_off: tables[hands_off] | {"action": "hand_off"}})
    trip(story, "limit")
    story.wait(pause)
    spend(story, 25)
    story.wait(pause)
    trip(story, "other_limit")
    story.wait("1m")
    assert own(story)[-1][1:] == ("high", "hand_off")


@pytest.mark.parametrize("name", ["plain", "limit"])
@pytest.mark.parametrize("table", [{"enabled": False}, {"severity": "none"}])
def test_switching_a_rule_off_and_on_again_neither_resolves_nor_pages(name, table):
    story = story_with()
    trip(story, name)
    for rules in ({name: table}, {name: table, "churn": {"runs": 7}}, {}, {}):
        story.wait("3h")
        restart(story, plugins=PLUGINS, rules=rules)
    assert (story.causes, story.resolutions) == ([("A", name)], [])


@pytest.mark.parametrize("action", ["notify", "hand_off"])
def test_an_action_that_is_no_worse_does_not_stop_a_rise_that_time_brings(action):
    story = story_with(plain={"high_after": 600})
    trip(story, "plain")
    story.wait("5m")
    restart(story, plugins=PLUGINS, rules={"plain": {"high_after": 600, "action": action}})
    story.wait("1h")
    assert [it.severity for it in story.raised] == ["medium", "high"]


def test_another_cause_passing_by_does_not_recover_a_rule_that_cannot_be_asked():
    story = story_with()
    trip(story, "plain")
    story.wait("5m")
    restart(story, plugins=["no_such_module"])
    run = story.start()
    story.wait("3h")
    story.finish(run)
    story.wait("1h")
    assert (story.causes, story.resolutions) == ([("A", "plain")], [])


@pytest.mark.parametrize(("broken", "ended"), [("other_limit", []), ("limit", ["recovered"])])
def test_a_backstop_that_is_set_aside_keeps_its_incident_only_if_it_held(broken, ended):
    story = story_with()
    trip(story, "limit")
    story.wait("5m")
    trip(story, "other_limit")
    story.tell("x.limit.reset")
    story.tell(f"x.{broken}.break")
    story.tell("x.other_limit.reset")
    story.wait("2h")
    assert story.resolutions == ended


def test_a_rule_is_set_aside_until_the_settings_of_a_plugin_change():
    story = story_with()
    story.tell("x.live_symptom.break")
    story.laps(1)
    for tables, ended in [
        ({"fleets": ELSEWHERE}, []),
        ({"rules": {"live_symptom": {"high_after": 1}}}, ["recovered"]),
    ]:
        restart(story, plugins=PLUGINS, **tables)
        story.wait("10m")
        assert (story.causes, story.resolutions) == ([(None, "plugin_failed")], ended)
