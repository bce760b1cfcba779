"""Which sessions triage may settle, its tiers, and its reasons."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.triage import session, spoken
from tests.verdicts.endings import DONE, STOP, verdict
from wakewatch.settings.triage import TriageSettings
from wakewatch.verdicts.triage import MAX_MESSAGE, triage


def test_the_answer_quotes_its_evidence():
    assert triage(session(spoken("I renamed the flag. The task is complete."))) == {
        "verdict": "finished",
        "reason": 'The session says that its task is done: "The task is complete".',
    }
    assert "Giving up" in triage(session(spoken(STOP)))["reason"]


@pytest.mark.parametrize("tier", [1, 2])
@pytest.mark.parametrize(("text", "otherwise"), [(DONE, "finished"), (STOP, "errored")])
@pytest.mark.parametrize(
    "changes",
    [
        {"status": "busy"},
        {"status": "retry"},
        {"tag": "AUTO-IMP-SUP"},
        {"title": "[auto-prmrg-sup] Merge pool"},
        {"session_id": None},
        {"session_id": ""},
        {"title": None},
        {"status": None},
        {"last_active_ms": None},
        {"last_active_ms": 0},
        {"collected_at_ms": None},
        {"collected_at_ms": 1_000},
        {"idle_threshold_minutes": None},
        {"messages": []},
        {"messages": None},
        {"messages": spoken(" \n")},
        {"messages": spoken(DONE, "user: " + DONE)},
        {"messages": [{"text": DONE}]},
    ],
)
def test_some_sessions_are_never_settled(changes, text, otherwise, tier):
    assert verdict(text, tier=tier) == otherwise
    assert verdict(text, tier=tier, **changes) == "escalate"


@pytest.mark.parametrize("text", [DONE, STOP])
@pytest.mark.parametrize("ending", [" Is that right?", "..", " \u2026", " I also", "\n```\nx"])
def test_a_question_an_ellipsis_or_a_cut_leaves_it_open(text, ending):
    assert verdict(text + ending) == "escalate"


def test_the_tags_that_a_harness_asks_for_are_no_part_of_the_message():
    wrapped = f"<think>Should I ask?</think>\n<final>[[reply_to_current]]{DONE}</final>"
    assert verdict(wrapped) == verdict("<final>HEARTBEAT_OK</final>") == "finished"


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        ("It builds. Shall I push? It is small.", "Shall I push"),
        ("It builds.\n2. Shall I push?", '"Shall I push"'),
        ("It builds. Let me see...", "Let me see"),
        ("It builds. I also changed the", "I also changed the"),
        ("It builds. The sky is blue.", "The sky is blue"),
        ('Task complete: added "Hello. Bye."', "Hello; Bye"),
    ],
)
def test_the_reason_is_one_sentence_with_the_evidence(text, evidence):
    reason = triage(session(spoken(text)), tier=1)["reason"]
    assert evidence in reason
    assert ". " not in reason


def test_colour_codes_and_windows_line_ends_are_passed_over():
    assert verdict("\x1b[32mTask complete.\x1b[0m\r\nAll tests pass.\r\n") == "finished"


def test_only_the_last_three_messages_with_text_count():
    assert verdict("The push failed.", "Pushing.", "", DONE) == "escalate"
    assert verdict("The push failed.", "Pushing.", "Pushed.", DONE) == "finished"


def test_roles_come_from_the_settings():
    roles = TriageSettings(roles={"ship-*": "Merge", "WATCH": "never"})
    for tag, text, expected in [
        ("SHIP-9", DONE, "escalate"),
        ("SHIP-9", "Merged PR #9.", "finished"),
        ("WATCH", DONE, "escalate"),
        ("AUTO-IMP-SUP", DONE, "escalate"),
    ]:
        assert triage(session(spoken(text), tag), roles)["verdict"] == expected


@pytest.mark.parametrize(
    ("texts", "settled"),
    [
        ([DONE + " Is there anything else you need?"], "escalate"),
        (["The answer is 42, and it has been verified.", "TERMINATE"], "finished"),
        (["I cannot continue without the API key. Could you provide it?"], "escalate"),
        (["I cannot continue without the API key. Should I use the mock?"], "escalate"),
        (["If everyone agrees, we can stop.", "TERMINATE"], "escalate"),
        (["Running the tests."], "escalate"),
    ],
)
def test_tier_two_settles_more_once_the_threshold_has_passed(texts, settled):
    assert verdict(*texts, tier=1) == "escalate"
    assert verdict(*texts, tier=2, idle_threshold_minutes=90) == "escalate"
    assert verdict(*texts, tier=2) == settled


def test_tier_two_reads_the_tool_history():
    calls = [{"tool": "bash", "input_hash": "a", "output_hash": "b"}] * 12
    answer = triage(session(spoken("The answer is 42.", "TERMINATE")) | {"tool_calls": calls})
    assert answer["verdict"] == "escalate"
    assert "called bash with the same input and result 12 times" in answer["reason"]
    assert "quiet for 1 h" in answer["reason"]


def test_fields_are_read_as_people_write_them():
    parts = [{"type": "tool", "text": "error"}, {"type": "text", "text": DONE}]
    written = {
        "Session_ID": 7,
        "title": "",
        "status": " Idle ",
        "last_active_ms": "2026-03-02T09:00:00Z",
        "collected_at_ms": "1772445600000",
        "idle_threshold_minutes": "15",
        "messages": [{"Role": "Assistant", "content": parts}],
    }
    assert triage(written)["verdict"] == "finished"


@pytest.mark.parametrize(
    "filler", ['"', "'a ", "`", " ", "(", "a", "no ", "i ", "http://", ".\n", "added "]
)
def test_hostile_text_is_read_without_running_away(filler):
    text = filler * (MAX_MESSAGE // len(filler) - 40)
    assert verdict(text, f"Done. {text} but not.", tier=2) == "escalate"


@settings(max_examples=40)
@given(st.lists(st.text(max_size=40) | st.sampled_from([DONE, STOP, "\x1b[2J"]), max_size=4))
def test_any_text_gives_a_reason_on_one_line(pieces):
    reason = triage(session(spoken(" ".join(pieces))))["reason"]
    assert reason.isprintable()
    assert reason.endswith(".")
