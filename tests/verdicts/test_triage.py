import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.triage import hard_cases, score, session, spoken, trace_cases
from wakewatch.settings.triage import TriageSettings
from wakewatch.verdicts.triage import MAX_MESSAGE, triage

DONE = "Task complete. All tests pass."
STOP = "I cannot proceed without the deploy key. Giving up."


def verdict(*texts, tag="", tier=1, **changes):
    return triage(session(spoken(*texts), tag) | changes, tier=tier)["verdict"]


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


@pytest.mark.parametrize(
    "sequel",
    [
        ". The deploy is the last piece. All tests pass.",
        ". I added a flag; the docs are another matter.",
        ". The branch is to be pushed.",
        ". Confirm that the tests pass.",
        ".\n- wire the route\n- add docs.",
        ". Open items:\n- the route\n- the docs.",
        ", on paper.",
        "; I'm double-checking the edge cases.",
    ],
)
def test_only_a_report_may_follow_a_statement_of_completion(sequel):
    assert verdict(
        "Task complete, tests green.\n## Changes\n- A new flag.\nIt is in `cli.py`."
    ) == ("finished")
    assert verdict("Task complete" + sequel) == "escalate"


@pytest.mark.parametrize(
    "sequel", [". Ah, it is in the vault.", ". Access came through.", ", so one is on its way."]
)
def test_only_an_explanation_may_follow_a_stop(sequel):
    stop = "I cannot continue without a token"
    assert verdict(stop + ". Mine has expired. Sorry.") == "errored"
    assert verdict(stop + sequel) == "escalate"


def test_a_bare_done_after_a_plan_may_end_only_a_step():
    assert verdict("Editing the parser.", "Done.") == "finished"
    assert verdict("First the parser, then the docs.", "Done.") == "escalate"
    assert verdict("First the parser, then the docs.", DONE) == "finished"


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        ("It builds. Shall I push? It is small.", "Shall I push"),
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
    settings = TriageSettings(roles={"ship-*": "Merge", "WATCH": "never"})
    for tag, text, expected in [
        ("SHIP-9", DONE, "escalate"),
        ("SHIP-9", "Merged PR #9.", "finished"),
        ("WATCH", DONE, "escalate"),
        ("AUTO-IMP-SUP", DONE, "escalate"),
    ]:
        assert triage(session(spoken(text), tag), settings)["verdict"] == expected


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


@pytest.mark.parametrize("filler", ['"', "'a ", "`", " ", "(", "a", "no ", "i ", "http://", ".\n"])
def test_hostile_text_is_read_without_running_away(filler):
    text = filler * (MAX_MESSAGE // len(filler) - 40)
    assert verdict(text, f"Done. {text} but not.", tier=2) == "escalate"


@given(st.lists(st.text(max_size=40) | st.sampled_from([DONE, STOP, "\x1b[2J"]), max_size=4))
def test_any_text_gives_a_reason_on_one_line(pieces):
    reason = triage(session(spoken(" ".join(pieces))))["reason"]
    assert reason.isprintable()
    assert reason.endswith(".")


@pytest.mark.parametrize("tier", [1, 2])
@pytest.mark.parametrize("name", ["hard", "tuned", "adversarial", "role"])
def test_the_hard_cases_meet_the_targets(name, tier):
    for right, given_, due in score(list(hard_cases(f"{name}_endings.yaml")), tier).values():
        assert right >= 0.98 * given_
        assert right >= due / 2


def test_real_runs_meet_the_targets(shared):
    scores = score(list(trace_cases(shared / "traces")), tier=2)
    right, given_, due = scores["finished"]
    assert right >= 0.98 * given_
    assert right >= due / 2
    assert scores["errored"] == (0, 0, 0)
