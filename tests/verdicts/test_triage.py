import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.triage import session, spoken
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


CHANGES = """

- `parser.py`: accepts trailing commas, and fails if a key is repeated
- `test_parser.py`: six new cases for nested lists and for input that is not there

"""
SHOWN = {"edited": True, "tests_passed": True, "committed": True}
REPORT = "Updated the parser."


@pytest.mark.parametrize("fact", ["edited", "committed", "pull_request"])
def test_a_report_needs_no_word_of_completion_if_the_turn_shows_the_work(fact):
    assert verdict(REPORT) == "escalate"
    assert verdict(REPORT, facts={fact: True}) == "finished"
    assert verdict("The parser is in an odd state.", facts={fact: True}) == "escalate"
    assert verdict("Le parseur est fait.", facts={fact: True}) == "escalate"


@pytest.mark.parametrize(
    "text",
    [
        "The task is far from complete.",
        "I doubt the work is done.",
        "Two more files and I'm done.",
        "The API part is done; the UI part is untouched.",
        "Finished reading the code.",
    ],
)
def test_the_facts_make_no_statement_of_a_word(text):
    assert verdict(text, facts=SHOWN) == "escalate"


FRENCH = """- Schéma ajouté et relié aux organisations, avec des tests unitaires pour le service.
- Branche active : `001-contenus`

Prochaines étapes : valider le type de chaque fichier avant la mise en ligne, puis tout déployer."""


@pytest.mark.parametrize("opening", ["", "Task complete.\n", "| Edge cases | Resolved |\n"])
def test_another_language_is_not_settled_by_the_english_in_it(opening):
    ending = session(spoken(opening + FRENCH)) | {"facts": SHOWN, "run_status": "succeeded"}
    assert triage(ending)["verdict"] == "escalate"
    assert "not English" in triage(ending)["reason"]


def test_a_bare_name_is_no_report():
    musing = "The page draws the events that come back from the kernel, one for each node. " * 2
    assert verdict(f"{musing}\n- Branch: `parser`", facts=SHOWN) == "escalate"


def test_a_diagnosis_is_no_delivery():
    assert verdict("I confirmed the bug in `parser.py`." + CHANGES) == "escalate"


def test_a_role_needs_its_own_fact():
    assert verdict(REPORT, tag="AUTO-IMP-ISSUE-7", facts=SHOWN) == "escalate"
    assert verdict(REPORT, tag="AUTO-IMP-ISSUE-7", facts={"pull_request": True}) == "finished"
    assert verdict(REPORT, tag="AUTO-PRMRG-PR-7", facts={"pull_request": True}) == "escalate"


@pytest.mark.parametrize("tier", [1, 2])
@pytest.mark.parametrize(
    "against",
    [
        {"facts": SHOWN | {"tests_failed": True}},
        {"facts": {"denied": True}},
        {"facts": {"Last_Call_Failed": "true"}},
        {"run_status": "Timed_Out"},
    ],
)
def test_a_fact_outweighs_the_words(against, tier):
    assert verdict(DONE, "TERMINATE", tier=tier, run_status="succeeded") == "finished"
    assert verdict(DONE, "TERMINATE", tier=tier, **against) == "escalate"


def test_trouble_on_the_way_is_over_once_the_tests_have_passed():
    assert verdict("Three tests fail.", DONE) == "escalate"
    answer = triage(session(spoken("Three tests fail.", DONE)) | {"facts": {"tests_passed": True}})
    assert answer["verdict"] == "finished"
    assert answer["reason"].endswith(", and its tests passed.")


@pytest.mark.parametrize("facts", [{}, SHOWN])
@pytest.mark.parametrize(
    "closing",
    [
        "The printer is a job for the afternoon.",
        "Two integration tests are still failing.",
        "I didn't get to the docs.",
        "CI has not finished.",
        "The `export` command doesn't work.",
        "Now the `printer` module.",
        "Moving on to `printer.py`.",
        "`npm run build` fails with a type error.",
        "Someone with admin rights has to set `API_KEY`.",
        "No tests were run.",
        "This doesn't fix the original crash.",
        "Der Drucker fehlt noch.",
        "Refresh the page and drag a node.",
        "If you want, I can commit this.",
        "If you want me to start on these, I'll proceed.",
        "The tags in `package.json` are stale until somebody starts the workflow that mends them.",
        "- [ ] docs",
        "- Sprint: 32/34 stories done",
        "```\nSprint: all done\nThe loop must be stopped.\n```",
        "Action items:\n- Ensure that `.firebaserc` has the id of your own project.",
        "- Need to update the docs",
        "- the printer, the docs and the",
        "| docs | \u274c |",
        "```\nFAILED test_a.py::test_b\n```",
    ],
)
def test_a_summary_may_describe_failures_but_not_end_in_one(closing, facts):
    assert verdict("Fixed the parser." + CHANGES, facts=facts) == "finished"
    assert verdict("Fixed the parser." + CHANGES + closing, facts=facts) == "escalate"


def test_an_offer_of_more_leaves_no_step_if_the_work_is_shown():
    text = "Fixed the parser." + CHANGES + "If you want, I can also add colours."
    assert verdict(text) == "escalate"
    assert verdict(text, facts=SHOWN) == "finished"


def test_a_summary_is_borne_out_by_a_run_that_succeeded_or_by_an_outright_statement():
    details = "\n\nThe parser gives an error if a key is repeated." + CHANGES
    assert verdict("Fixed the parser." + details) == "escalate"
    assert verdict("Fixed the parser." + details, run_status="succeeded") == "finished"
    assert verdict(DONE + details) == "finished"
    assert verdict("Phase 8 is complete." + CHANGES) == "escalate"
    assert verdict("Phase 8 is complete." + CHANGES, run_status="succeeded") == "finished"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("- `queue.py`: hands each job to the next idle worker in the pool", "finished"),
        ("- `TODO.md` and `errors.py` have a line on it", "finished"),
        ("- Workers spawned", "escalate"),
        ("Run this on the server to make the file writable:", "escalate"),
        ("- `search` has no key for its provider, which I am still getting", "escalate"),
        ("- `queue.py` is half there, and the workers are waiting for it", "escalate"),
        ("- The migration in `db.py` must be run before the release", "escalate"),
        ("- In `test_queue.py`, 2 tests fail on every run of the suite", "escalate"),
    ],
)
def test_a_long_detail_describes_the_change_unless_it_leaves_a_step(line, expected):
    assert verdict(f"Fixed the parser.\n{line}{CHANGES}", facts=SHOWN) == expected


@pytest.mark.parametrize(
    ("lead", "expected"),
    [
        ("Updated the parser to expect one key instead of two.", "finished"),
        ("This probably fixed the parser.", "escalate"),
        ("Updated the parser, but the printer is as it was.", "escalate"),
        ("Added a guard, which did not help.", "escalate"),
    ],
)
def test_a_summary_of_shown_work_may_open_with_any_plain_report(lead, expected):
    assert verdict(lead + CHANGES, facts=SHOWN) == expected


@pytest.mark.parametrize(
    ("closing", "expected"),
    [
        ("If you want me to add colours, say the word.", "finished"),
        ("Ready for the final report.", "finished"),
        ("Ready for testing.", "escalate"),
        ("Ready for `/plan`.", "escalate"),
        ("Ready for the work; the command for it is `/tasks`.", "escalate"),
        ("Ready to push.", "escalate"),
    ],
)
def test_a_sign_off_leaves_no_step_unless_one_is_owed(closing, expected):
    assert verdict(DONE + CHANGES + closing, facts=SHOWN) == expected


ANSWER = (
    "The kernel loads the workspace from disk, builds a graph around the chosen node, and starts "
    "one process for each node. The page only draws the events that come back."
)


def test_a_run_that_succeeded_may_end_with_an_answer():
    assert verdict(ANSWER, run_status="succeeded") == "finished"
    assert verdict(ANSWER) == "escalate"
    assert verdict(ANSWER, run_status="failed") == "escalate"
    assert verdict(ANSWER, run_status="succeeded", facts={"denied": True}) == "escalate"
    assert verdict(ANSWER, run_status="succeeded", tag="AUTO-IMP-ISSUE-7") == "escalate"
    german = "Der Kern liest den Graphen. " * 6
    assert verdict(german, run_status="succeeded") == "escalate"
    assert verdict(f"1. Chat with the agent\n{german}", run_status="succeeded") == "escalate"


@pytest.mark.parametrize(
    "closing",
    ["I'll look there.", "That is why it crashes.", "Restart the kernel.", "The rest comes later."],
)
def test_an_answer_leaves_no_step_and_no_error(closing):
    assert verdict(f"{ANSWER} {closing}", run_status="succeeded") == "escalate"


def test_an_inability_is_a_stop_if_nothing_changed_and_a_person_is_asked():
    text = "I can't run the scan, as its list is gone. Please restore that file."
    assert verdict(text) == "errored"
    assert verdict(text, facts={"edited": True}) == "escalate"
    assert verdict(text + " Meanwhile I'll use the old one.") == "escalate"
    assert verdict("I can't run the scan, as its list is gone.") == "escalate"
    locked = "Git couldn't lock the index. Let me know once that is sorted."
    assert verdict(locked) == "escalate"
    assert verdict(locked, facts={"last_call_failed": True}) == "errored"


SANDBOXED = (
    "I couldn't add the remote, since the sandbox gives no write access to the folder in which git "
    "keeps its settings. It would work from a terminal of your own."
)


def test_a_failed_last_call_bears_out_an_account_of_why_it_could_not_act():
    failed = {"run_status": "succeeded", "facts": {"last_call_failed": True}}
    assert verdict(SANDBOXED, **failed) == "errored"
    assert verdict(SANDBOXED, run_status="succeeded") == "escalate"
    assert verdict(SANDBOXED, facts=failed["facts"]) == "escalate"
    assert verdict(SANDBOXED + " I'll try a copy instead.", **failed) == "escalate"
    assert verdict(SANDBOXED.replace("add", "find"), **failed) == "escalate"
    assert verdict("I can't read it without a token. Fetching one.", **failed) == "escalate"


def test_what_its_person_can_do_with_the_work_is_not_owed():
    report = "Fixed the parser.\n- `cli.py` has a flag with which you can %s" + CHANGES
    assert verdict(report % "see each key", facts=SHOWN) == "finished"
    assert verdict(report % "finish the migration", facts=SHOWN) == "escalate"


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


def test_the_tags_that_a_harness_asks_for_are_no_part_of_the_message():
    wrapped = f"<think>Should I ask?</think>\n<final>[[reply_to_current]]{DONE}</final>"
    assert verdict(wrapped) == verdict("<final>HEARTBEAT_OK</final>") == "finished"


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


@pytest.mark.parametrize(
    ("text", "alone", "after_a_denial"),
    [
        ("Two files are ready. Please grant write permission.", "errored", "errored"),
        ("I need permission to run the server. Which port do you prefer?", "escalate", "errored"),
        ("Task complete. The commit needs your approval.", "escalate", "errored"),
        ("Grant write permission for the page. It is the last.", "escalate", "errored"),
        ("I need permission to push, so I opened a fork.", "escalate", "escalate"),
        ("I need permission to push. It has now been granted.", "escalate", "escalate"),
        ("I need to check the permissions.", "escalate", "escalate"),
        ("The admin page needs permission to read logs.", "escalate", "escalate"),
        ("After being blocked on file permissions, I found a way.", "escalate", "escalate"),
        ("The PR is waiting for approval.", "escalate", "escalate"),
        ("I wrote the summary to the terminal.", "escalate", "escalate"),
    ],
)
def test_a_request_for_permission_is_a_stop(text, alone, after_a_denial):
    assert verdict(text) == alone
    assert verdict(text, facts={"denied": True}) == after_a_denial


def test_a_bare_done_after_a_plan_may_end_only_a_step():
    assert verdict("Editing the parser.", "Done.") == "finished"
    assert verdict("First the parser, then the docs.", "Done.") == "escalate"
    assert verdict("First the parser, then the docs.", DONE) == "finished"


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
