import pytest

from wakewatch.testing import Story

GAVE_UP = [{"role": "assistant", "text": "I cannot continue without the deploy key. Giving up."}]


def test_measured_delivery_is_progress():
    story = Story()
    story.laps(10, wake={"recovery": True}, verdict="LIVE", expected=2, shipped=1)
    assert not story.raised
    assert {(it.outcome, it.lying) for it in story.of("run.judged")} == {("SHIPPED-DIRTY", False)}


def test_a_lying_token_is_flagged_and_is_no_progress():
    story = Story()
    story.laps(3, wake={"recovery": True}, verdict="SHIPPED-CLEAN", expected=2, shipped=0)
    assert [it.lying for it in story.of("run.judged")] == [True] * 3
    story.wait("2m")
    assert story.causes == [("A", "recovery_loop")]


def test_a_run_that_says_nothing_is_not_judged():
    story = Story()
    story.laps()
    assert not story.of("run.judged")


def test_races_and_drains_count_toward_no_limit():
    story = Story()
    story.fail(12, "A", verdict="RACE")
    story.fail(12, "B", verdict="DRAIN")
    story.wait("1d")
    assert not story.raised


def test_a_rate_limited_token_is_provider_trouble():
    story = Story()
    story.laps(2, "ABC", verdict="RATE_LIMITED")
    story.wait("12m")
    assert story.causes == [(None, "rate_limited")]


def test_a_decision_goes_to_a_person_once():
    story = Story(supervisor={"stage": "all"})
    story.laps(4, verdict="BLOCKED", blocked_reason="operator_decision", wake={"source": "timer"})
    story.wait("1d")
    assert (story.causes, story.of("command")) == ([("A", "blocked")], [])


def test_an_agent_that_gives_up_is_escalated_unless_a_run_follows():
    story = Story()
    story.laps(1, "AB", messages=GAVE_UP)
    story.start("B")
    story.wait("5m")
    assert story.causes == [("A", "errored")]


@pytest.mark.parametrize(
    ("cause", "ending"),
    [
        ("errored", {"messages": GAVE_UP}),
        ("blocked", {"verdict": "BLOCKED", "blocked_reason": "operator_decision"}),
    ],
)
def test_a_person_at_the_session_gets_time_to_answer(cause, ending):
    story = Story()
    story.laps(1, "ABC", wake={"source": "human"}, **ending)
    for attended in "AB":
        story.update(attended, status="waiting")
    story.wait("14m")
    assert (story.causes, story.health("B")) == ([("C", cause)], ("stalled", cause))
    story.laps(1, "A", wake={"source": "human"})
    story.wait("1m")
    assert story.causes == [("C", cause), ("B", cause)]


def test_a_models_verdict_counts_only_for_the_last_run():
    story = Story()
    runs = {issue: story.start(issue) for issue in "AB"}
    for issue, run in runs.items():
        story.finish(run, issue)
    story.laps(1, "B")
    for issue, run in runs.items():
        story.tell("run.triaged", issue, run_id=run, triage="errored", reason="It gave up.")
    story.wait("5m")
    assert (story.causes, len(story.of("run.judged"))) == ([("A", "errored")], 2)


def test_a_finished_session_on_an_open_issue_is_said_to_be_so():
    story = Story()
    story.laps(messages=[{"role": "assistant", "text": "The task is complete. All tests pass."}])
    (judged,) = story.of("run.judged")
    assert judged.triage == "finished"
    assert judged.reason.endswith("but the issue is still open.")
