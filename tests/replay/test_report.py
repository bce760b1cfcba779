import io
import json
from datetime import datetime

import pytest
from rich.cells import cell_len
from rich.console import Console, Group

from tests.support.recordings import SCENARIOS, events_in
from wakewatch.replay.comparison import comparison
from wakewatch.replay.judging import review
from wakewatch.replay.report import report
from wakewatch.replay.timeline import find_issues, steps_of, timeline
from wakewatch.settings import Settings, UserError
from wakewatch_schemas import RunFinished, Usage, from_mapping
from wakewatch_schemas.events import order_of

START = datetime.fromisoformat("2026-03-02T09:00:00Z").timestamp()
HOSTILE = "[red]x[/] :smile: \x1b[2J\x1b]0;title\x07 漢字\nnext"


def crashing(issue, runs, *, text="boom", then_fixed=False):
    """One failed run a minute, each costing $1. The fifth is escalated at 09:05:10."""

    def event(kind, at, **fields):
        known = {"id": f"{kind}{at}", "type": kind, "time": START + at, "issue_id": issue}
        return from_mapping(known | {"agent_id": text} | fields)

    yield event("issue.updated", 0, title=text, url=text)
    for at in range(0, 60 * runs, 60):
        yield event("agent.wakeup", at, source="timer", reason=text)
        yield event("run.started", at + 1, run_id=at)
        yield event("run.usage", at + 20, run_id=at, tokens=1000, cost_usd=1)
        yield event("run.finished", at + 40, run_id=at, status="failed", error=text)
    if then_fixed:
        yield event("issue.progress", 60 * runs)
        yield event("run.usage", 60 * runs + 1, run_id="good", cost_usd=7)


def merged(*stories):
    return sorted((event for story in stories for event in story), key=order_of)


def shown(renderable, width=80):
    Console(file=(text := io.StringIO()), width=width).print(renderable)
    return text.getvalue()


def words(renderable):
    return " ".join(shown(renderable).split())


def test_the_report_puts_the_worst_first_and_says_what_came_after():
    events = merged(crashing("MILD", 7, then_fixed=True), crashing("BAD", 12, text="other"))
    [findings] = review(events, Settings())
    bad, mild = words(report(findings)).split("MEDIUM")
    assert "2 problems would have been escalated" in bad
    assert "HIGH BAD crash_loop" in bad
    assert "Escalated at 09:05:10, high from 09:10:10; still open at the end." in bad
    assert "After that: 7 runs, 7,000 tokens and $7.00." in bad
    assert "it made progress. After that: 2 runs, 2,000 tokens and $2.00." in mild
    assert "Spent in all 19 runs, 19,000 tokens and $26.00" in mild
    assert "After escalation 9 runs, 9,000 tokens and $9.00 47% of the runs" in mild


def test_duplicates_cost_nothing():
    [once] = review(merged(crashing("A", 8)), Settings())
    [twice] = review(merged(crashing("A", 8), crashing("A", 8)), Settings())
    assert (twice.total, twice.after) == (once.total, once.after)


@pytest.mark.parametrize("name", ["three-loops-in-a-busy-fleet", "quota-spent-fleet-wide"])
def test_spend_after_an_escalation_is_what_the_events_add_up_to(name):
    events = events_in(SCENARIOS / f"{name}.jsonl")
    until = datetime.fromisoformat(json.loads((SCENARIOS / f"{name}.json").read_text())["until"])
    [findings] = review(events, Settings(), until=until.timestamp())
    assert findings.after.runs
    for problem in findings.problems:
        end = problem.resolved.time if problem.resolved else until
        during = [it for it in events if problem.first.time < it.time <= end]
        own = [it for it in during if (it.fleet, it.issue_id) in problem.issues]
        cost = sum(it.cost_usd or 0 for it in own if isinstance(it, Usage))
        assert problem.after.runs == sum(isinstance(it, RunFinished) for it in own)
        assert problem.after.cost_usd == pytest.approx(cost)


def test_an_outage_covers_the_issues_that_joined_it_later():
    [findings] = review(events_in(SCENARIOS / "quota-spent-fleet-wide.jsonl"), Settings())
    [outage] = findings.problems
    assert len(outage.issues) > len(outage.first.issue_ids)
    assert "not escalated" not in words(report(findings))


def test_nothing_to_escalate_and_nothing_to_judge_are_said():
    assert "Nothing would have been" in words(report(*review(crashing("A", 2), Settings())))
    assert words(report(*review([], Settings()))) == "No events, so nothing to judge."


def test_a_long_list_is_cut_and_says_so():
    events = merged(*(crashing(name, 6, text=name * 9) for name in "ab"))
    assert "And 1 more" in words(report(*review(events, Settings()), limit=1))


@pytest.mark.parametrize("width", [40, 80])
def test_users_text_stays_text_and_every_line_fits(width):
    events = merged(crashing(HOSTILE, 12, text=HOSTILE * 9))
    [(issue, heading)] = find_issues(events, HOSTILE).items()
    story = timeline(heading, steps_of(events, Settings(), None, issue), whole=True)
    text = shown(Group(report(*review(events, Settings())), *story), width)
    assert "[red]x[/] :smile:" in text
    for line in text.split("\n"):
        assert line.isprintable()
        assert cell_len(line) <= width
        assert line == line.rstrip()


def test_a_comparison_names_each_difference():
    events = merged(crashing("LONG", 9), crashing("SHORT", 6, text="other"))
    patient = Settings().changed(rules={"crash_loop": {"runs": 8}, "churn": {"enabled": False}})
    ours, theirs = review(events, Settings(), patient)
    text = words(comparison(ours, theirs, ("now", "patient")))
    assert "Escalated 2 1" in text
    assert "dropped SHORT crash_loop (medium) at 09:05:10" in text
    assert "later LONG crash_loop (medium): 3 min later, at 09:08:10" in text
    assert "new SHORT" in words(comparison(theirs, ours, ("patient", "now")))
    assert "No escalation would change" in words(comparison(ours, ours, ("now", "same")))


def test_a_timeline_gives_the_rule_behind_each_change_and_sums_up_the_rest():
    events = merged(crashing("ACM-2", 30, then_fixed=True), crashing("ACM-3", 2, text="other"))
    [(issue, heading)] = find_issues(events, "acm-2").items()
    steps = list(steps_of(events, Settings(), START + 1900, issue))
    assert [step.time for step in steps] == sorted(step.time for step in steps)
    short, whole = (words(Group(*timeline(heading, steps, whole=it))) for it in (False, True))
    assert "09:05:10 > zombie: crash_loop The last 5 runs" in short
    assert short.index("ESCALATED medium") < short.index("ESCALATED high") < short.index("RESOLVED")
    assert "not shown" in short
    assert whole.count("spent 1,000 tokens and $1.00") == 30
    assert "other" not in whole


def test_an_unknown_issue_gets_a_suggestion():
    with pytest.raises(UserError, match="did you mean ACM-12"):
        find_issues(crashing("ACM-12", 1), "ACM12")
