"""A loop's status block, and its closing token."""

import pytest

from benchmarks.triage import session, spoken
from tests.verdicts.endings import DONE, REPORT, verdict
from wakewatch.verdicts.triage import triage


def with_block(text, status, exit_signal, advice="Nothing else to do"):
    fields = f"STATUS: {status}\nEXIT_SIGNAL: {exit_signal}\nRECOMMENDATION: {advice}"
    return f"{text}\n\n```\n---RALPH_STATUS---\n{fields}\n---END_RALPH_STATUS---\n```"


def test_a_loops_status_block_says_whether_there_is_more_to_do():
    assert verdict(with_block(REPORT, "COMPLETE", "true")) == "finished"
    assert verdict(with_block(DONE, "COMPLETE", "false")) == "escalate"
    assert verdict(with_block(DONE, "IN_PROGRESS", "true")) == "escalate"
    assert verdict(with_block(DONE, "COMPLETE", "true", "Run the migration")) == "escalate"
    assert verdict(with_block("I need permission to edit it. See above.", "BLOCKED", "false")) == (
        "errored"
    )


@pytest.mark.parametrize(
    ("text", "advice", "expected"),
    [
        ("", "Ship it", "finished"),
        ("Loop 34.", "Optional next: add a dark mode", "finished"),
        ("The commit needs approval.", "Ship it", "escalate"),
        ("Two tests still fail.", "Ship it", "escalate"),
        ("Loop 34.", "Run `npm start` to try it", "finished"),
        ("Loop 34.", "Run `npm start` and verify each page", "escalate"),
        ("Loop 34.", "Commit the staged changes", "escalate"),
    ],
)
def test_an_exit_signal_is_believed_unless_something_is_owed(text, advice, expected):
    assert verdict(with_block(text, "COMPLETE", "true", advice)) == expected


def test_a_blocked_loop_has_stopped_if_its_advice_is_for_a_person():
    assert verdict(with_block("Loop 9.", "BLOCKED", "false", "Install it manually")) == "errored"
    assert verdict(with_block("Loop 9.", "BLOCKED", "false", "Write it with echo")) == "escalate"


@pytest.mark.parametrize(
    "token", ["NOT_DONE", "TASK_INCOMPLETE", "ITERATION_COMPLETE", "<plan-done/>", "UNDONE"]
)
def test_a_token_for_a_part_of_the_work_or_for_none_is_no_signal(token):
    assert verdict(f"Nothing new.\n\n{token}") == "escalate"


@pytest.mark.parametrize(
    "signal", ["<promise>COMPLETE</promise>", "HEARTBEAT_OK", "ALL_TASKS_COMPLETE", "<job-done/>"]
)
def test_a_signal_counts_only_as_the_whole_last_line(signal):
    assert signal in triage(session(spoken(f"Nothing new.\n\n{signal}\n")))["reason"]
    assert verdict(f"Nothing new.\n\n{signal}\n") == verdict(signal) == "finished"
    assert verdict(f"It is too early for {signal}") == "escalate"
    assert verdict(f"I cannot reach the server.\n{signal}") == "escalate"


@pytest.mark.parametrize(
    "block",
    [
        'RALPH_STATUS:\n{{\n  "EXIT_SIGNAL": {},\n  "summary": "Rien de plus."\n}}',
        "**---RALPH_STATUS---**\n**STATUS:** COMPLETE\n**EXIT_SIGNAL:** {}\n---END_RALPH_STATUS---",
    ],
)
def test_a_status_block_is_read_however_it_is_marked_up(block):
    assert verdict(f"{DONE}\n\n{block.format('true')}") == "finished"
    assert verdict(f"{DONE}\n\n{block.format('false')}") == "escalate"
