"""The findings of a replay, for a person. Colour only repeats what the words say."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rich.console import Group, RenderableType
from rich.text import Text

from wakewatch.health.wording import RESOLUTIONS, listed
from wakewatch.replay.findings import Findings, Problem
from wakewatch.replay.layout import Entry, extent, paragraph, spelt, styled, subject, when
from wakewatch.serving.terminal import counted, printable
from wakewatch.settings.base import spell_duration

SHOWN = 25
_INDENT = 8
_STATES = ["zombie", "stalled", "working", "idle", "untracked"]


def report(
    findings: Findings, *, limit: int | None = SHOWN, live: bool = False, unseen: Sequence[str] = ()
) -> Group:
    """Problems worst first. `live` is for escalations that were published, not supposed.

    `unseen` is what the caller knows that the rules could not see.
    """
    tense = "was" if live else "would have been"
    return Group(*_sections(findings, limit, tense, [*findings.caveats, *unseen]))


def advice(findings: Findings, *, ran_on: bool) -> Group:
    """What to try next with `replay`."""
    tips = []
    if worst := next((it for it in findings.problems if it.latest.issue_id), None):
        name = shlex.quote(subject(worst, findings))
        tips.append(
            f"Add --explain {name} for an issue's timeline and the rule behind each change."
        )
    if not ran_on and findings.states.keys() - {"untracked"}:
        tips.append("The clock stopped at the last event. Add --until +3h to see what stays quiet.")
    return Group(*[""] * bool(tips), *(paragraph((tip, "dim")) for tip in tips))


def _sections(
    findings: Findings, limit: int | None, tense: str, caveats: list[str]
) -> Iterator[RenderableType]:
    problems = findings.problems
    unseen = [Entry("Not seen", *map(printable, caveats), indent=18)] if caveats else []
    if not (findings.names or problems):
        yield paragraph(f"No events{' of any issue' * bool(findings.events)}, so nothing to judge.")
        yield from unseen
        return
    if len(problems) > 1:
        tense = tense.replace("was", "were")
    yield paragraph((extent(findings), "dim"))
    verdict = f"{counted(len(problems), 'problem') if problems else 'Nothing'} {tense} escalated"
    order = ", worst first:" if len(problems) > 1 else ":" if problems else "."
    order = ", as far as it can see." if caveats and not problems else order
    yield paragraph((verdict, "bold"), f" by the {findings.policy} policy{order}")
    several_fleets = len({fleet for fleet, _ in findings.names}) > 1
    for problem in problems[:limit]:
        yield ""
        yield _problem(problem, findings, several_fleets)
    if limit and len(problems) > limit:
        yield ""
        yield paragraph(f"And {len(problems) - limit:,} more, which --all shows.")
    yield from _unescalated(findings, limit)
    yield ""
    yield from _totals(findings)
    yield from unseen


def _problem(problem: Problem, findings: Findings, name_fleet: bool) -> Entry:
    raised = problem.latest
    agent = raised.agent_name or raised.agent_id
    about = [
        f"agent {printable(agent, 40)}" if agent else "",
        f"fleet {printable(raised.fleet, 40)}" if name_fleet and raised.issue_id else "",
    ]
    heading = Text.assemble(
        (subject(problem, findings), "bold"),
        "  ",
        (raised.cause, "bold"),
        *(f"  {phrase}" for phrase in about if phrase),
    )
    return Entry(
        styled(raised.severity.upper()),
        heading,
        Text(f'"{printable(raised.title, 140)}"', "italic") if raised.title else "",
        printable(raised.reason),
        _affected(problem, findings),
        _last_error(problem),
        _course(problem, findings),
        _aftermath(problem),
        Text(printable(raised.url), "dim") if raised.url else "",
        indent=_INDENT,
    )


def _last_error(problem: Problem) -> str:
    error = problem.latest.last_error
    is_news = error and error not in problem.latest.reason
    return f"Last error: {printable(error, 140)}" if is_news else ""


def _affected(problem: Problem, findings: Findings) -> str:
    names = [printable(findings.name_of(issue), 40) for issue in problem.issues[:6]]
    if problem.issue_total > len(names):
        names.append(f"{problem.issue_total - len(names):,} more")
    return f"Issues: {listed(names)}." if names and problem.latest.scope == "fleet" else ""


def _course(problem: Problem, findings: Findings) -> str:
    """When it was raised, when it rose, and how it ended."""
    began = problem.first.time
    as_what = "" if problem.first.cause == problem.latest.cause else f" as {problem.first.cause}"
    steps = [f"Escalated at {when(began, findings.start)}{as_what}"]
    for before, rise in pairwise(problem.raises):
        what = rise.severity if rise.severity != before.severity else "to be handed off"
        steps.append(f"{what} from {when(rise.time, began)}")
    if problem.resolved:
        lasted = spell_duration((problem.resolved.time - began).total_seconds())
        ending = f"over {lasted} later: {RESOLUTIONS[problem.resolved.resolution]}"
    else:
        ending = "still open at the end"
    return f"{', '.join(steps)}; {ending}."


def _aftermath(problem: Problem) -> Text | str:
    if problem.after:
        return Text.assemble("After that: ", (spelt(problem.after), "bold"), ".")
    return "After that: no runs and no spend." if problem.issues else ""


def _unescalated(findings: Findings, limit: int | None) -> Iterator[RenderableType]:
    covered = {issue for it in findings.problems if not it.resolved for issue in it.issues}
    rest = [(issue, change) for issue, change in findings.unwell.items() if issue not in covered]
    rest.sort(key=lambda pair: _STATES.index(pair[1].state))
    if rest:
        yield ""
        yield paragraph(("Unwell at the end, but not escalated:", "bold"))
    for issue, change in rest[:limit]:
        name = printable(findings.name_of(issue), 60)
        since = when(change.time, findings.start)
        yield Entry(styled(change.state), f"{name}  {change.cause}  since {since}", indent=_INDENT)
    if limit and len(rest) > limit:
        yield paragraph(f"And {len(rest) - limit:,} more, which --all shows.")


def _totals(findings: Findings) -> Iterator[RenderableType]:
    states = findings.states
    ends = [
        f"{states[state]:,} {'closed or handed off' if state == 'untracked' else state}"
        for state in _STATES
        if states[state]
    ]
    if ends:
        yield Entry("At the end", f"{', '.join(ends)}", indent=18)
    yield Entry("Spent in all", spelt(findings.total), indent=18)
    if findings.problems:
        after = Text(spelt(findings.after), "bold")
        yield Entry("After escalation", after, _share(findings), indent=18)


def _share(findings: Findings) -> str:
    after, total = findings.after, findings.total
    shares = [
        f"{part / whole:.0%} of the {what}"
        for part, whole, what in [
            (after.runs, total.runs, "runs"),
            (after.cost_usd, total.cost_usd, "money"),
        ]
        if part
    ]
    return listed(shares)
