"""What an author may well write: it works as meant, or is refused in words that say why."""

import sys
from dataclasses import dataclass
from types import ModuleType

import pytest

from wakewatch.plugins import CustomEvent, Finding, Shortfall, Sign, rule
from wakewatch.testing import Story


@dataclass
class Count:
    events: int = 0


def add(count, event):
    count.events += 1


def counter(**traits):
    @rule("counter", **{"state": Count} | traits)
    def made(issue, settings, moment, count):
        return Shortfall(count.events, 10, "events")

    return made


@pytest.fixture
def story_of(monkeypatch, request):
    def story(added):
        module = ModuleType(f"plugin_{abs(hash(request.node.nodeid))}")
        module.added = added
        monkeypatch.setitem(sys.modules, module.__name__, module)
        story = Story(plugins=[module.__name__])
        story.wait("1m")
        return story

    return story


class BuildFailed(CustomEvent):
    type: str = "x.buildFailed"


@pytest.mark.parametrize("event", ["x.buildFailed", BuildFailed])
def test_a_type_is_followed_in_any_letter_case(story_of, event):
    (made := counter()).on(event)(add)
    story = story_of(made)
    story.tell("x.buildFailed")
    story.tell("X.BUILDFAILED")
    assert story.why_not() == ["2 of the 10 events that counter needs"]


def test_each_follower_of_a_type_runs_and_one_may_return_a_new_state(story_of):
    made = counter()
    made.on(BuildFailed)(add)
    made.on("x.buildfailed")(lambda count, event: Count(count.events * 3))
    story = story_of(made)
    story.tell("x.buildFailed")
    assert story.why_not() == ["3 of the 10 events that counter needs"]


async def awaited(count, event):
    pass


class AlsoBuildFailed(BuildFailed):
    pass


@pytest.mark.parametrize(
    ("write", "why"),
    [
        (lambda: counter(needs=Sign.SPEND), "`needs` of counter should be a list of Sign"),
        (lambda: counter(needs=["SPEND"]), "`needs` of counter should be a list of Sign"),
        (lambda: counter(causes="other"), "`causes` of counter should be a list of str"),
        (lambda: counter(live="yes"), "`live` of counter should be one of"),
        (lambda: counter(trouble="bad"), "`trouble` of counter should be one of"),
        (lambda: counter().on("x.build failed"), "not x.build failed"),
        (lambda: counter().on("x.a")(awaited), "counter should follow x.a with a plain function"),
        (
            lambda: [(it := counter()).on(BuildFailed)(add), it.on(AlsoBuildFailed)(add)],
            "counter already reads x.buildfailed as BuildFailed",
        ),
    ],
)
def test_a_rule_that_could_never_work_is_refused_as_it_is_made(write, why):
    with pytest.raises((TypeError, ValueError), match=why):
        write()


@rule("dollars", needs=[Sign.SPEND])
def dollars(issue, settings, moment):
    usd = issue.counted().cost_usd
    return Finding("zombie", severity="medium") if usd >= 2.5 else Shortfall(usd, 2.5, "dollars")


def test_a_rule_on_the_counts_is_asked_again_as_they_age_out(story_of):
    story = story_of(dollars)

    def spend(usd):
        story.wake(source="timer")
        run = story.start()
        story.tell("run.usage", run_id=run, cost_usd=usd)
        story.finish(run)

    for usd, said in [(0.9, "0.9"), (1.1, "2")]:
        spend(usd)
        assert story.why_not() == [f"{said} of the 2.5 dollars that dollars needs"]
        story.wait("1h")
    spend(1)
    story.wait("1330m")
    assert (story.causes, story.resolutions) == ([("A", "dollars")], ["recovered"])
    assert story.why_not() == ["2.1 of the 2.5 dollars that dollars needs"]
    story.wait("2h")
    assert story.why_not() == []
