"""The default pages for waste, and a limit that a user has set is absolute."""

import pytest

from wakewatch.testing import Story

DOLLARS, TOKENS = {"cost_usd": 5}, {"tokens": 9_000_000}


def spend(story, usage, steps, *, pause="10m", news=False, delivers=False):
    run = story.start()
    for step in range(steps):
        hashes = dict.fromkeys(["input_hash", "output_hash"], str(step * news))
        story.tell("run.tool_call", run_id=run, tool="t", **hashes)
        story.tell("run.usage", run_id=run, **usage)
        if delivers:
            story.progress()
        story.wait(pause)


@pytest.mark.parametrize("usage", [DOLLARS, TOKENS], ids=["dollars", "tokens"])
@pytest.mark.parametrize(
    ("how", "raised"),
    [
        ({"delivers": True}, False),
        ({"news": True}, False),
        ({}, True),
        ({"delivers": True, "pause": "1m"}, True),
    ],
    ids=["productive", "research", "waste", "too fast for work"],
)
def test_the_default(usage, how, raised):
    story = Story()
    spend(story, usage, 24, **how)
    assert story.causes == [("A", "over_budget")] * raised


def test_news_does_not_excuse_spend_for_ever():
    story = Story()
    spend(story, DOLLARS, 31, news=True)
    assert story.causes == [("A", "over_budget")]


@pytest.mark.parametrize(
    ("limit", "usage"), [({"issue_usd": 50}, DOLLARS), ({"issue_tokens": 90e6}, TOKENS)]
)
def test_a_users_limit_is_absolute(limit, usage):
    story = Story(rules={"over_budget": limit})
    spend(story, usage, 10, news=True, delivers=True)
    assert story.causes == [("A", "over_budget")]


def test_a_higher_limit_replaces_the_guard_on_waste():
    story = Story(rules={"over_budget": {"issue_usd": 500}})
    spend(story, DOLLARS, 24)
    assert not story.raised


def test_usage_that_comes_late_on_a_busy_run_counts():
    story = Story()
    run = story.start()
    for number in range(600):
        story.tell("run.tool_call", run_id=run, tool="t", input_hash=str(number))
        story.wait("1s")
    story.tell("run.usage", run_id=run, cost_usd=240, ago="10m")
    story.wait("1m")
    assert story.causes == [("A", "over_budget")]


def test_a_batch_with_one_timestamp_counts_once_when_it_is_sent_twice():
    story = Story(rules={"over_budget": {"issue_usd": 301}})
    first = story.tell("run.usage", run_id="r", cost_usd=1)
    batch = [first.model_copy(update={"id": f"u{number}"}) for number in range(299)]
    for event in batch * 2:
        story.watchdog.feed(event)
    story.wait("1m")
    assert not story.raised
    story.tell("run.usage", run_id="r", cost_usd=1)
    story.wait("1m")
    assert story.raised[0].evidence.cost_usd == 301


def test_an_overspend_after_which_nothing_happens_ends_an_hour_after_it_was_raised():
    story = Story(rules={"over_budget": {"issue_usd": 20}})
    run = story.start()
    story.tell("run.usage", run_id=run, cost_usd=25)
    story.finish(run)
    story.wait("5d")
    assert [story.minute(it) for it in story.of("escalation")] == [0.5, 60.5]
