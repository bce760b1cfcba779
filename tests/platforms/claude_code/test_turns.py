"""Sessions told as stories of hooks and log events, and what the rules make of them."""

import random

import pytest

from tests.support.sources import escalated, judged, of_type
from wakewatch.platforms.claude_code.inputs import ClaudeCode
from wakewatch.platforms.otel.records import LogRecord
from wakewatch.settings.ingest import IngestSettings
from wakewatch_schemas import (
    EscalationResolved,
    Progress,
    Rejected,
    RunFinished,
    RunJudged,
    RunStarted,
    ToolCall,
    Usage,
    Wakeup,
)

HOUR = 3600
AT_KEYBOARD = {"entrypoint": "cli"}
SCRIPTED = {"unattended": "1", "issue": "ACM-2"}


class Story:
    def __init__(self, prompt_ids=True, **labels):
        self.now, self.events, self.turn, self.session = 1_780_000_000.0, [], 0, "s1"
        self.prompt_ids = prompt_ids
        self.labels = labels
        self.restart()

    def restart(self):
        self.source = ClaudeCode(IngestSettings())
        return self

    def later(self, seconds):
        self.now += seconds
        return self

    def hook(self, event, **fields):
        common = {"session_id": self.session, "hook_event_name": event, "cwd": "/src/shop"}
        common["prompt_id"] = f"p{self.turn}" if self.prompt_ids else None
        headers = {f"wakewatch-{label}": value for label, value in self.labels.items()}
        self.events += self.source.hook(common | fields, headers, self.later(1).now)
        return self

    def prompt(self, text="Fix the build"):
        self.turn += 1
        return self.hook("UserPromptSubmit", prompt=text)

    def call(self, tool="Bash", arguments=None, result="ok", error=None, **more):
        call = {"tool_name": tool, "tool_input": arguments or {"command": "make"}, **more}
        call["tool_use_id"] = f"call{self.now}"
        self.hook("PreToolUse", **call)
        if error:
            return self.hook("PostToolUseFailure", error=error, **call)
        return self.hook("PostToolUse", tool_response={"stdout": result}, **call)

    def ask(self):
        return self.hook("PreToolUse", tool_name="Bash").hook("PermissionRequest", tool_name="Bash")

    def stop(self, message="Which file did you mean?", **fields):
        return self.hook("Stop", last_assistant_message=message, **fields)

    def log(self, event, **fields):
        self.turn += event == "user_prompt"
        attributes = {"session.id": self.session, "prompt.id": f"p{self.turn}", **fields}
        record = LogRecord(f"claude_code.{event}", self.later(1).now, attributes)
        self.events += self.source.logs([record], self.now)
        return self

    def times(self, count, step):
        for number in range(count):
            step(self, number)
        return self


SUBAGENT_RUNS = [{"type": "subagent"}]
WAITING = {
    "the turn ended": lambda s: s.prompt().call().stop(),
    "a permission is open": lambda s: s.prompt().ask(),
    "only a notification says so": lambda s: s.prompt().hook(
        "Notification", notification_type="permission_prompt"
    ),
    "a question is open": lambda s: s.prompt().hook("PreToolUse", tool_name="AskUserQuestion"),
    "a subagent works on behind a permission": lambda s: s.prompt().ask().call(agent_id="a1"),
    "spend is logged after the permission": lambda s: (
        s.prompt().ask().log("api_request", input_tokens=5)
    ),
    "the permission came next day": lambda s: (
        s.prompt().ask().later(20 * HOUR).hook("PostToolUse", tool_name="Bash").later(600).stop()
    ),
    "the turn failed": lambda s: s.prompt().hook("StopFailure", error="rate_limit"),
    "a call was interrupted": lambda s: s.prompt().call(error="Aborted", is_interrupt=True),
    "it was closed mid-turn": lambda s: s.prompt().call().hook("SessionEnd", reason="other"),
    "it was closed after a restart": lambda s: s.prompt().restart().hook("SessionEnd"),
    "the ingest restarted mid-turn": lambda s: s.prompt().call().restart().stop(),
    "a subagent outlives the turn": lambda s: (
        s.prompt().stop(background_tasks=SUBAGENT_RUNS).call(agent_id="a1")
    ),
    "a subagent outlives it unannounced": lambda s: s.prompt().stop().call(agent_id="a1"),
    "ten turns changed nothing": lambda s: s.times(10, lambda s, _: s.prompt().stop()),
    "logs only": lambda s: s.log("user_prompt").log("api_request", input_tokens=5),
    "logs only, over two days": lambda s: s.times(
        3, lambda s, _: s.log("user_prompt").log("tool_result", tool_name="Read").later(20 * HOUR)
    ),
    "logs only, after an error": lambda s: s.log("user_prompt").log("api_error", status_code=529),
    "logs only, with calls that cannot be seen": lambda s: s.log("user_prompt").times(
        40, lambda s, _: s.log("tool_result", tool_name="Bash", success="false", error="failed")
    ),
}


@pytest.mark.parametrize("labels", [{}, {"issue": "ACM-2"}, AT_KEYBOARD], ids=str)
@pytest.mark.parametrize("story", WAITING)
def test_a_session_that_waits_for_its_user_is_never_escalated(story, labels):
    assert escalated(WAITING[story](Story(**labels)).events) == []


def test_a_person_may_press_escape_which_sends_nothing():
    story = Story(**AT_KEYBOARD).prompt().call().later(30 * HOUR).restart()
    assert escalated(story.prompt().later(900).call().events) == []


def test_a_long_talk_with_a_person_is_no_runaway():
    assert escalated(Story(**AT_KEYBOARD).times(40, lambda s, _: s.prompt().stop()).events) == []


def test_two_sessions_on_one_issue_do_not_end_each_others_waits():
    story = Story(issue="ACM-2").prompt().ask().later(5 * HOUR)
    story.session = "s2"
    story.prompt().times(12, lambda s, n: s.later(900).call(result=n))
    assert escalated(story.stop().events) == []


@pytest.mark.parametrize("prompt_ids", [True, False])
@pytest.mark.parametrize(
    "story",
    [
        lambda s: s.prompt(),
        lambda s: s.prompt().stop().later(HOUR).prompt().hook("PreToolUse", tool_name="Bash"),
        lambda s: s.prompt().ask().later(HOUR).hook("PostToolUse", tool_name="Bash"),
        lambda s: s.prompt().call().log("api_request", input_tokens=5).log("tool_result"),
        lambda s: s.prompt().stop().call(),
    ],
    ids=["at once", "in a later turn", "after a permission", "with logs too", "sent on by a hook"],
)
def test_a_headless_session_that_hangs_is_escalated(story, prompt_ids):
    assert escalated(story(Story(prompt_ids)).events, then=3 * HOUR) == ["silent_run"]


@pytest.mark.parametrize("labels", [{}, AT_KEYBOARD], ids=str)
def test_a_loop_is_escalated_and_a_prompt_resolves_it(labels):
    def lap(story, number):
        story.later(3).call(arguments={"command": "make", "description": f"try {number}"})

    story = Story(**labels).prompt().times(100, lap).prompt().stop()
    assert escalated(story.events) == ["tool_loop"]
    assert [it.resolution for it in of_type(EscalationResolved, judged(story.events))] in (
        ["human"],
        ["progress"],
    )


def test_logs_with_details_show_the_same_call_failing():
    call = {"tool_name": "Bash", "success": "false", "tool_input": '{"command":"make"}'}
    story = (
        Story().log("user_prompt").times(100, lambda s, _: s.later(3).log("tool_result", **call))
    )
    assert escalated(story.events) == ["tool_loop"]


def test_an_input_that_was_cut_short_has_no_hash():
    shown = {"tool_input": '{"content":"aaa..."}', "tool_input_size_bytes": "9000"}
    story = Story().log("tool_result", tool_name="Write", success="true", **shown)
    assert [it.input_hash for it in of_type(ToolCall, story.events)] == [None]
    assert [it.digest for it in of_type(Progress, story.events)] == [None]


def test_a_scripts_failures_reach_a_person():
    def attempt(story, number):
        story.session = f"s{number}"
        story.prompt().hook("StopFailure", error="rate_limit").hook("SessionEnd").later(60)

    assert escalated(Story(**SCRIPTED).times(1, attempt).events, 3 * HOUR) == ["dropped"]
    assert escalated(Story(**SCRIPTED).times(6, attempt).events, 600) == ["rate_limited"]


def test_a_script_that_gives_up_reaches_a_person():
    said = "I cannot continue without the database password. Giving up."
    story = Story(unattended="1").prompt().stop(said).hook("SessionEnd", reason="other")
    assert escalated(story.events, HOUR) == ["errored"]


def test_only_a_persons_prompt_is_a_human_wake():
    story = Story().prompt().stop().prompt("<task-notification>done</task-notification>")
    assert [it.source for it in of_type(Wakeup, story.events)] == ["human", "timer"]


@pytest.mark.parametrize(
    ("command", "printed", "error", "delivers"),
    [
        ("git add . && git commit -m x", "[main 1a2b3c4] x", None, True),
        ("git -C shop commit -qm x", "", None, True),
        ("rtk git add . && rtk git commit -m x", "ok", None, True),
        ('GIT_AUTHOR_NAME="A B" timeout 60s /usr/bin/git commit -m x', "", None, True),
        ("git commit -m x && git push", "", "Exit code 1\n[main 1a2b3c4] x\nrejected", True),
        ("git commit -m x", "", "Exit code 1\nhook failed", False),
        ("git commit -m x || true", "nothing to commit", None, False),
        ("echo run git commit next", "[main 1a2b3c4] x", None, False),
        ("git commit-graph write", "", None, False),
    ],
)
def test_a_commit_is_progress(command, printed, error, delivers):
    story = Story().call(arguments={"command": command}, result=printed, error=error)
    assert [it.kind for it in of_type(Progress, story.events)] == ["commit"] * delivers


def test_the_facts_of_a_turn_reach_its_verdict():
    def verdict(story, said):
        [it] = of_type(RunJudged, judged(story.stop(said).events))
        return it.triage

    def tested(printed):
        return Story().prompt().call("Edit").call(arguments={"command": "pytest"}, result=printed)

    assert verdict(tested("3 passed"), "Updated the parser.") == "finished"
    assert verdict(tested("1 failed, 2 passed"), "Task complete.") == "escalate"
    denied = Story(**SCRIPTED).prompt().hook("PermissionDenied", tool_name="Bash")
    assert verdict(denied, "The commit needs your approval.") == "errored"


def test_the_same_edit_again_is_no_progress():
    def edits(text):
        def lap(story, number):
            story.later(3).call("Write", {"file_path": "a", "content": text(number)})

        return Story().prompt().times(100, lap).stop().events

    assert escalated(edits(lambda number: f"version {number}")) == []
    assert escalated(edits(lambda number: f"version {number % 2}")) == ["circling"]


def test_the_end_of_a_turn_is_triaged():
    story = Story().hook("SessionStart", session_title="[WORKER] Tidy up").prompt()
    story.stop("The task is complete and all tests pass.")
    assert of_type(RunFinished, story.events)[0].title == "[WORKER] Tidy up"
    assert [it.triage for it in of_type(RunJudged, judged(story.events))] == ["finished"]


def test_a_message_with_more_to_come_is_not_the_last_word():
    story = Story().prompt().stop("Done.", session_crons=[{"id": "c"}])
    assert of_type(RunFinished, story.events)[0].messages is None


def test_hooks_and_logs_together_count_everything_once():
    story = Story().prompt().call().log("tool_result", tool_name="Bash")
    story.log("api_request", input_tokens="7", output_tokens=3, cost_usd=0.5).stop().stop()
    counts = [len(of_type(kind, story.events)) for kind in (RunStarted, ToolCall, RunFinished)]
    assert counts == [1, 1, 1]
    assert [(it.tokens, it.cost_usd) for it in of_type(Usage, story.events)] == [(10, 0.5)]


HEADLESS = [{"entrypoint": "sdk-cli"}, {"unattended": "1"}]


def denied(story, _=None):
    call = {"tool_name": "Bash", "tool_input": {"command": "rm -r build"}}
    story.later(3).hook("PreToolUse", tool_use_id=f"call{story.now}", **call)
    return story.hook("PermissionRequest", **call)


@pytest.mark.parametrize("labels", HEADLESS, ids=str)
def test_a_permission_that_nobody_can_give_hides_no_hang(labels):
    assert escalated(denied(Story(**labels).prompt()).events, 3 * HOUR) == ["silent_run"]


@pytest.mark.parametrize("labels", [*HEADLESS, {"entrypoint": "sdk-py"}], ids=str)
def test_a_denial_is_a_failed_call_once_the_agent_goes_on(labels):
    assert escalated(Story(**labels).prompt().times(14, denied).events, 600) == ["tool_loop"]
    story = denied(Story(**labels).prompt()).call("Read")
    assert [it.error for it in of_type(ToolCall, story.events)] == [True, False]
    assert escalated(story.events, 3 * HOUR) == ["silent_run"]


def test_a_permission_that_another_hook_gives_is_no_denial():
    story = denied(Story(**SCRIPTED).prompt()).hook("PostToolUse", tool_name="Bash").call().stop()
    assert [it.error for it in of_type(ToolCall, story.events)] == [False, False]


@pytest.mark.parametrize(
    ("story", "code", "causes"),
    [
        (lambda s: s.call(), "max_turns", []),
        (denied, "max_turns", []),
        (lambda s: s.call().later(60), "session_ended", ["dropped"]),
        (lambda s: s.call().hook("PreToolUse", tool_name="Bash"), "session_ended", ["dropped"]),
    ],
    ids=["after a call", "after a denial", "waiting for the model", "in a call"],
)
def test_a_stop_between_two_steps_is_the_limit_on_turns(story, code, causes):
    events = story(Story(**SCRIPTED).prompt()).hook("SessionEnd", reason="other").events
    assert [it.error_code for it in of_type(RunFinished, events)] == [code]
    assert escalated(events) == causes


@pytest.mark.parametrize("labels", HEADLESS, ids=str)
def test_a_scripts_prompt_is_a_system_wake(labels):
    assert [it.source for it in of_type(Wakeup, Story(**labels).prompt().events)] == ["system"]


@pytest.mark.parametrize("ends", [True, False], ids=["it stops", "its stop is lost"])
def test_a_subagent_is_a_run_with_a_parent(ends):
    story = Story(**SCRIPTED).prompt().hook("SubagentStart", agent_id="a1").call(agent_id="a1")
    events = story.hook("SubagentStop" if ends else "Other", agent_id="a1").call().stop().events
    parent, helper = of_type(RunStarted, events)
    assert helper.parent_run_id == parent.run_id
    for kind in (ToolCall, RunFinished):
        assert [it.run_id for it in of_type(kind, events)] == [helper.run_id, parent.run_id]


@pytest.mark.parametrize("prompt_ids", [True, False])
@pytest.mark.parametrize("seed", range(20))
def test_a_session_that_is_split_between_two_ingests_is_no_hang(prompt_ids, seed):
    class Either:
        def hook(self, *request):
            return chance.choice(both).hook(*request)

    chance, both = random.Random(seed), [ClaudeCode(IngestSettings()) for _ in range(2)]
    story = Story(prompt_ids)
    story.source = Either()
    for turn in range(6):
        story.prompt().times(5, lambda s, _: s.later(1800).call(result=s.now))
        story.stop().later(5 * HOUR * (turn % 2))
    assert escalated(story.events) == []


@pytest.mark.parametrize("body", [[], {}, {"session_id": {}, "hook_event_name": "Stop"}])
def test_what_is_no_hook_is_rejected(body):
    assert [type(it) for it in Story().source.hook(body, {}, 1.8e9)] == [Rejected]
