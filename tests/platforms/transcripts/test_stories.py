"""What sessions, their subagents and a folder of laps add up to."""

import pytest

from tests.support.sources import escalated, issues_of, of_type, statuses, tokens_in
from tests.support.transcripts import START, Claude, headless, read, rollout, stream, write
from wakewatch_schemas import Heartbeat, RunStarted, ToolCall, Wakeup

HOUR = 3600


def test_a_replys_usage_counts_once_at_its_last_figure(tmp_path):
    story = Claude().prompt().say(reply="m", output=1).ask(reply="m", output=4).answer()
    story.ask(reply="m", output=10).answer().say()
    assert tokens_in(read(story.save(tmp_path))) == 200


@pytest.mark.parametrize(
    "story",
    [
        lambda s: s.prompt().ask().later(22 * HOUR).answer().say(),
        lambda s: s.prompt().later(5 * HOUR).call().later(5 * HOUR).say(),
        lambda s: s.prompt().ask(),
        lambda s: s.prompt().fail(),
        lambda s: s.prompt().call().prompt("[Request interrupted by user]"),
        lambda s: s.prompt().say().prompt("<command-name>/exit</command-name>").prompt().say(),
    ],
    ids=["permission", "asleep", "left open", "failed", "interrupted", "resumed after /exit"],
)
@pytest.mark.parametrize("entrypoint", ["cli", "sdk-ts", None])
def test_a_session_that_may_have_a_person_pages_nobody(tmp_path, story, entrypoint):
    assert escalated(read(story(Claude(entrypoint=entrypoint)).save(tmp_path))) == []


def test_a_loop_is_raised_with_a_person_there_too(tmp_path):
    story = Claude().prompt()
    for number in range(60):
        story.later(5).call(f"1 failed in 0.{number}s", failed=True)
    assert escalated(read(story.say().save(tmp_path))) == ["tool_loop"]


def test_a_command_that_runs_is_at_work(tmp_path):
    story = headless().prompt().ask()
    for _ in range(18):
        story.later(600).add("progress", data={"type": "bash_progress"})
    events = read(story.answer().say().save(tmp_path))
    assert [it.active for it in of_type(Heartbeat, events)] == [True] * 18
    assert escalated(events) == []


def test_a_subagent_that_is_in_its_parents_file_and_its_own_counts_once(tmp_path):
    parent = Claude().prompt().say().prompt().ask("Task")
    helper = Claude(parent.now, **parent.common | {"isSidechain": True, "agentId": "a1"})
    helper.prompt().call().say()
    for copy in helper.records[:-1]:
        data = {"type": "agent_progress", "agentId": "a1", "message": copy}
        parent.add("progress", data=data, parentToolUseID=parent.call_id)
    parent.later(5).answer().say().save(tmp_path)
    assert tokens_in(read(tmp_path)) == 400

    helper.save(tmp_path / "subagents", "agent-a1.jsonl")
    events = read(tmp_path)
    _, second, started = of_type(RunStarted, events)
    assert started.parent_run_id == second.run_id
    assert (len(of_type(ToolCall, events)), tokens_in(events)) == (2, 500)


def claude_subagents(folder):
    above = headless().prompt().ask("Task")
    above.save(folder)
    for helper, parent in (("a1", None), ("a2", "a1")):
        above = Claude(above.now, **above.common | {"isSidechain": True, "agentId": helper})
        above.prompt().ask("Task").save(folder, f"agent-{helper}.jsonl")
        write(folder / f"agent-{helper}.meta.json", [{"parentAgentId": parent}])


def stream_subagents(folder):
    def spawns(call, under):
        message = {"id": call, "content": [{"type": "tool_use", "id": call, "name": "Task"}]}
        return stream("assistant", message=message, parent_tool_use_id=under)

    write(folder / "out.log", [spawns("t1", None), spawns("t2", "t1"), spawns("t3", "t2")])


def codex_subagents(folder):
    for depth in range(3):
        source = {"subagent": {"thread_spawn": {"parent_thread_id": f"c{depth - 1}"}}}
        meta = {"id": f"c{depth}", "session_id": "c0", "source": source if depth else "exec"}
        turn = {"type": "task_started", "turn_id": f"turn{depth}"}
        records = rollout({"type": "session_meta"} | meta, *[{"type": "x"}] * depth, turn)
        write(folder / f"rollout-{depth}.jsonl", records)


@pytest.mark.parametrize("save", [claude_subagents, stream_subagents, codex_subagents])
def test_a_subagents_subagent_names_it_as_its_parent(tmp_path, save):
    save(tmp_path)
    top, helper, inner = of_type(RunStarted, read(tmp_path))
    assert (helper.parent_run_id, inner.parent_run_id) == (top.run_id, helper.run_id)


def test_a_subagent_that_was_cut_off_with_its_parent_is_no_hang(tmp_path):
    parent = headless().prompt().ask("Task")
    helper = Claude(parent.now, **parent.common | {"isSidechain": True, "agentId": "a1"})
    helper.prompt().ask().save(tmp_path, "agent-a1.jsonl")
    parent.later(60).answer().say().save(tmp_path)
    assert escalated(read(tmp_path)) == []


def test_a_fork_from_the_middle_of_a_turn_repeats_nothing(tmp_path):
    first = Claude().prompt().say().prompt().say("Looking.")
    fork = Claude(first.now + HOUR)
    fork.records = [it | fork.common for it in first.records]
    first.call().say().save(tmp_path, "a.jsonl")
    fork.prompt().say().save(tmp_path, "b.jsonl")
    events = read(tmp_path)
    assert (statuses(events), tokens_in(events)) == (["succeeded"] * 3, 500)


def laps(folder, count, lap, every=30, **common):
    for number in range(count):
        lap(Claude(START + number * every, **common).prompt()).save(folder)
    return read(folder)


def test_a_scripts_sessions_in_one_folder_are_one_issue_and_one_incident(tmp_path):
    events = laps(tmp_path, 12, Claude.fail, entrypoint="sdk-cli")
    assert len(set(issues_of(events))) == 1
    assert {it.source for it in of_type(Wakeup, events)} == {"system"}
    assert len(escalated(events)) == 1


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize(
    ("rest", "prompt", "causes"),
    [(90, "Go on", ["churn"]), (90, "Ask {}", []), (1800, "Go on", [])],
)
def test_idle_laps_are_a_loop_but_not_a_talk_or_a_patrol(tmp_path, resumes, rest, prompt, causes):
    story = headless()
    for lap in range(12):
        story = story.later(rest) if resumes else headless(story.now + rest)
        story.prompt(prompt.format(lap)).call().say("Nothing new.").save(tmp_path)
    assert escalated(read(tmp_path)) == causes


def test_a_lap_that_its_script_killed_is_over_when_the_next_begins(tmp_path):
    for number in range(3):
        headless(START + number * 900).prompt().call(f"step {number}").save(tmp_path)
    headless(START + 2700).prompt().say().save(tmp_path)
    events = read(tmp_path)
    assert statuses(events) == ["cancelled"] * 3 + ["succeeded"]
    assert escalated(events) == []


def test_sessions_side_by_side_or_in_other_folders_are_other_issues(tmp_path):
    for start, cwd in [(0, "/a/shop"), (5, "/a/shop"), (100, "/b/shop"), (200, "/a/shop")]:
        headless(START + start, cwd=cwd).prompt().later(60).say().save(tmp_path)
    first, beside, elsewhere, after = issues_of(read(tmp_path))
    assert first == after
    assert len({first, beside, elsewhere}) == 3


@pytest.mark.parametrize(("every", "issues"), [(30, 3), (HOUR, 8)])
def test_a_script_that_the_file_does_not_name_is_known_by_its_prompt(tmp_path, every, issues):
    assert len(set(issues_of(laps(tmp_path, 8, Claude.say, every)))) == issues


def test_a_prompt_that_gets_no_answer_and_is_sent_again_is_no_script(tmp_path):
    assert escalated(laps(tmp_path, 8, lambda story: story, every=4)) == []


def test_a_person_who_resumes_a_scripts_session_is_a_person(tmp_path):
    story = headless().prompt().fail().later(600)
    story.common["entrypoint"] = "cli"
    events = read(story.prompt().ask().save(tmp_path))
    assert [it.source for it in of_type(Wakeup, events)] == ["system", "human"]
    assert escalated(events) == []
