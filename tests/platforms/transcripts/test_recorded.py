"""What five real agents wrote, headless, when their model followed a script."""

import pytest

from tests.support.scripted import INPUT, OUTPUT
from tests.support.sources import escalated, of_type, tokens_in
from tests.support.transcripts import RECORDED, read
from wakewatch_schemas import Progress, RunFinished, RunStarted, ToolCall, Usage, Wakeup

ANSWER = INPUT + OUTPUT
FORMATS = ["claude", "stream-json", "codex", "copilot", "gemini", "pi"]
KNOWN_HEADLESS = ["claude", "stream-json", "codex", "copilot"]


def events_of(agent, case, **settings):
    return read(RECORDED / agent / case, **settings)


@pytest.mark.parametrize("agent", FORMATS)
def test_work_that_is_resumed_and_forked_counts_once(agent):
    events, forks = events_of(agent, "work"), agent in ("claude", "codex")
    assert len({it.issue_id for it in events}) == 1
    assert [it.status for it in of_type(RunFinished, events)] == ["succeeded"] * (2 + forks)
    calls = of_type(ToolCall, events)
    assert [it.error for it in calls] == [False, True] + [False] * (2 + forks)
    assert [it.kind for it in of_type(Progress, events) if it.digest] == ["edit", "commit"]
    assert tokens_in(events) == (6 + 2 * forks) * ANSWER
    assert all(it.cost_usd for it in of_type(Usage, events))
    assert of_type(RunFinished, events)[0].messages[0].text == "All done."
    assert escalated(events) == []


@pytest.mark.parametrize("agent", FORMATS)
def test_a_script_is_told_from_a_person_where_the_file_says(agent):
    sources = {it.source for it in of_type(Wakeup, events_of(agent, "work"))}
    assert sources == {"system" if agent in KNOWN_HEADLESS else "human"}


@pytest.mark.parametrize("agent", FORMATS[:-1])
def test_a_subagent_is_a_run_of_its_own_on_its_parents_issue(agent):
    events = events_of(agent, "delegate")
    parent, helper = of_type(RunStarted, events)
    assert (helper.parent_run_id, helper.issue_id) == (parent.run_id, parent.issue_id)
    assert [it.run_id for it in of_type(ToolCall, events)].count(parent.run_id) == 2
    finishes = [(it.run_id, it.status) for it in of_type(RunFinished, events)]
    assert finishes == [(helper.run_id, "succeeded"), (parent.run_id, "succeeded")]
    assert (len(of_type(Wakeup, events)), tokens_in(events)) == (1, 5 * ANSWER)
    assert escalated(events) == []


@pytest.mark.parametrize("agent", FORMATS)
def test_the_same_call_has_the_same_hashes_though_it_prints_the_time(agent):
    events = events_of(agent, "loop")
    calls = of_type(ToolCall, events)
    assert len(calls) == (4 if agent == "gemini" else 25)  # Gemini CLI breaks such a loop itself
    assert len({(it.input_hash, it.output_hash, it.error) for it in calls}) == 1
    assert len(of_type(RunStarted, events)) == 1


@pytest.mark.parametrize("agent", [it for it in FORMATS if it != "gemini"])
def test_a_refused_key_fails_the_run_and_reaches_a_person_once(agent):
    events = events_of(agent, "fail", unattended=True)
    [finish] = of_type(RunFinished, events)
    assert (finish.status, finish.error_code) == ("failed", "authentication_failed")
    assert len(escalated(events)) == 1


@pytest.mark.parametrize("agent", [it for it in FORMATS if it != "stream-json"])
def test_a_hang_is_raised_if_nobody_could_be_there(agent):
    assert escalated(events_of(agent, "hang")) == ["silent_run"] * (agent in KNOWN_HEADLESS)
    assert escalated(events_of(agent, "hang", unattended=True)) == ["silent_run"]


@pytest.mark.parametrize("agent", ["claude", "stream-json"])
def test_a_limit_on_turns_is_no_crash(agent):
    events = events_of(agent, "limit")
    assert [it.error_code for it in of_type(RunFinished, events)] == ["max_turns"]
    assert escalated(events) == []


def test_a_sessions_output_beside_its_transcript_counts_once():
    both = read(RECORDED / "stream-json" / "work", RECORDED / "claude" / "work")
    assert both == events_of("claude", "work")


@pytest.mark.parametrize("agent", FORMATS)
def test_no_prompt_and_no_tool_data_is_in_the_events(agent):
    wire = b"".join(it.to_json() for it in events_of(agent, "work", messages=False)).decode()
    assert not [
        it for it in ("WORK", "a.txt", "missing", "git ", "All done", "/work") if it in wire
    ]
