"""Whether an agent's calls, laps and deliveries bring anything new."""

from itertools import count, cycle

import pytest

from wakewatch.testing import Story

RETRY = {"recovery": True}
fresh = map(str, count())


def call(story, run, given, result=None, pause="20s", **fields):
    hashes = {"input_hash": given, "output_hash": result or given}
    story.tell("run.tool_call", run_id=run, **{"tool": "t"} | hashes | fields)
    story.wait(pause)


def lap(story, calls, rest="10s", wake=RETRY, **ending):
    story.wake(**wake)
    run = story.start()
    for given in calls:
        call(story, run, given)
    story.finish(run, **ending)
    story.wait(rest)


def news(number=5):
    return [next(fresh) for _ in range(number)]


def test_rereading_is_a_loop_however_many_files_go_round():
    story, files = Story(), news(40)
    run = story.start()
    for file in files * 4:
        call(story, run, file)
    assert story.causes == [("A", "tool_loop")]
    assert "repeat earlier ones" in story.raised[0].reason


def test_long_read_only_work_is_left_alone():
    story = Story()
    run = story.start()
    for file in news(600):
        call(story, run, file)
        call(story, run, "git status")
    assert not story.raised


def test_reworded_attempts_that_meet_one_error_are_a_loop():
    story = Story()
    run = story.start()
    for _ in range(15):
        for patch in news(3):
            call(story, run, patch, "no match", error=True)
        call(story, run, "the file", tool="read")
    assert story.causes == [("A", "tool_loop")]


def test_one_call_with_no_pause_is_a_loop_whatever_it_returns():
    story = Story()
    run = story.start()
    for countdown in news(273):
        call(story, run, "status", countdown, pause="4s")
    assert story.causes == [("A", "repeated_call")]


@pytest.mark.parametrize(("polls", "causes"), [(60, []), (200, [("A", "tool_loop")])])
def test_polling_is_left_alone_unless_it_never_ends(polls, causes):
    story = Story()
    run = story.start()
    for _ in range(polls):
        call(story, run, "status", pause="2m")
    story.progress()
    assert story.causes == causes


def test_a_run_cut_off_in_a_loop_is_raised_in_minutes():
    story = Story()
    run = story.start()
    for _ in range(50):
        call(story, run, "search", pause="0.1s")
    story.finish(
        run, status="failed", error="The next request would exceed the request_limit of 50"
    )
    story.wait("6m")
    assert story.causes == [("A", "tool_loop")]


@pytest.mark.parametrize("rest", ["10s", "150s", "1h", "5h"])
def test_green_runs_that_do_the_same_nothing_at_any_pace(rest):
    story = Story(rules={"left_open": {"enabled": False}})
    for _ in range(9):
        lap(story, ["inbox", "status"], rest, wake={"source": "agent"})
    assert story.causes == [("A", "churn")]


def test_continuations_that_advance_get_patience_and_it_has_an_end():
    story = Story()
    for _ in range(45):
        lap(story, news())
    assert not story.raised
    for _ in range(6):
        lap(story, news())
    assert story.causes[0] == ("A", "churn")
    assert "found new things" in story.raised[0].reason


def test_where_no_progress_is_sent_one_lap_without_news_is_no_churn():
    story = Story(rules={"sends_progress": False})
    for _ in range(55):
        lap(story, files := news(), wake={"source": "agent"})
    lap(story, files, "10m", wake={"source": "agent"})
    assert not story.raised
    for _ in range(5):
        lap(story, files, "1m", wake={"source": "agent"})
    assert story.causes == [("A", "churn")]


@pytest.mark.parametrize(("advances", "raised"), [(True, False), (False, True)])
def test_a_limit_on_steps_is_no_crash_if_each_leg_advances(advances, raised):
    story = Story()
    for _ in range(12):
        lap(story, news() if advances else "abcde", status="failed", error_code="max_turns")
    assert bool(story.raised) == raised


def test_a_script_that_prompts_as_each_run_ends_is_no_schedule():
    story = Story()
    story.laps(14, wake={"source": "timer"}, lasting="150s")
    assert story.causes == [("A", "runaway")]


@pytest.mark.parametrize("sends_progress", [True, False])
def test_a_conversation_is_no_runaway(sends_progress):
    story = Story(rules={"sends_progress": sends_progress})
    for pause in ["4s", "50s", "9s", "25s"] * 25:
        story.laps(wake={"source": "human"}, lasting="5s")
        story.wait(pause)
    assert not story.raised


def test_a_bot_with_a_persons_token_is():
    story = Story()
    for _ in range(45):
        story.laps(wake={"source": "human"})
        story.wait("5s")
    assert story.causes == [("A", "runaway")]


def test_deliveries_that_come_round_again():
    story = Story()
    for digest, _ in zip(cycle("ab"), range(7)):
        story.laps(wake={"source": "timer"}, lasting="5m")
        story.progress(digest=digest)
        story.wait("5m")
    assert story.causes == [("A", "circling")]


@pytest.mark.parametrize(("rounds", "causes"), [(7, []), (15, [("A", "review_loop")])])
def test_a_review_that_never_converges(rounds, causes):
    story = Story()
    for digest in news(rounds):
        story.wake(source="agent", reason="changes_requested")
        run = story.start()
        story.wait("10m")
        story.progress(digest=digest)
        story.finish(run)
        story.wait("2m")
    assert story.causes == causes
    story.wake(source="human")
    story.wait("10m")
    assert len(story.resolutions) == len(causes)
