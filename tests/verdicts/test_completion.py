"""When a claim, a report or an answer is believed."""

import pytest

from benchmarks.triage import session, spoken
from tests.verdicts.endings import DONE, REPORT, verdict
from wakewatch.verdicts.triage import triage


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


CHANGES = """

- `parser.py`: accepts trailing commas, and fails if a key is repeated
- `test_parser.py`: six new cases for nested lists and for input that is not there

"""
SHOWN = {"edited": True, "tests_passed": True, "committed": True}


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


def test_what_its_person_can_do_with_the_work_is_not_owed():
    report = "Fixed the parser.\n- `cli.py` has a flag with which you can %s" + CHANGES
    assert verdict(report % "see each key", facts=SHOWN) == "finished"
    assert verdict(report % "finish the migration", facts=SHOWN) == "escalate"


def test_a_bare_done_after_a_plan_may_end_only_a_step():
    assert verdict("Editing the parser.", "Done.") == "finished"
    assert verdict("First the parser, then the docs.", "Done.") == "escalate"
    assert verdict("First the parser, then the docs.", DONE) == "finished"
