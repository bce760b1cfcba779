"""Trouble that lies in how issues are linked. It is charged to the one where a person can mend it.

A report only asks for a look, and looks at one issue are a minute apart, so that a burst of
reports costs one walk.
"""

import math
from collections import Counter
from collections.abc import Callable

from wakewatch.health.findings import plural
from wakewatch.health.fleet import closings, graph
from wakewatch.health.fleet.records import Case, Ties
from wakewatch.health.fleet.view import View
from wakewatch.health.issue import fitting
from wakewatch.health.moment import Moment
from wakewatch.health.rule import Traits
from wakewatch.health.signals import Charge, Standing
from wakewatch.settings.base import MINUTE, spell_duration
from wakewatch.settings.rules import Rules, hand_off_after
from wakewatch_schemas.outputs import MAX_LINKS, Link, Severity

TRAITS = Traits(symptom=True)
_AGAIN = 5 * MINUTE
_NAMED = 4
_ROOM = 100_000
"""Bytes of an escalation for its links, and again for the issues that wait."""


def on_report(view: View, case: Case, before: Standing) -> None:
    """Have a look taken at each issue that the change may bear on."""
    standing = case.standing
    if (standing.left == "closed") != (before.left == "closed") or not before.agent_id:
        closings.note(view, case)
        for waiter in graph.waiters(view, case):
            _count_blockers(view, waiter)
    if case.blocked_by != (before.links.blocked_by if before.links else []):
        ties = _look(view, case)
        ties.since, ties.freed_at = view.now, None
        _count_blockers(view, case, anew=True)
    elif case.ties and (standing.left != before.left or case.ties.charge or case.ties.freed_at):
        ties = _look(view, case, wait=0.0)
        if ties.freed_at and (standing.running_since or 0.0) > ties.freed_at:
            ties.freed_at = math.inf
    if standing.left == "closed" and before.left != "closed":
        for parent in graph.parents(view, case):
            _look(view, parent).child_closed = view.now
    elif case.parent_id and (before.links is None or standing.last != before.last):
        _look(view, _root(view, case))


def review(view: View, case: Case, rules: Rules, moment: Moment) -> None:
    """Take the look, if it is due."""
    ties = case.ties
    if ties is None or not moment.passed(ties.look_at):
        return
    ties.look_at, look = math.inf, Moment(view.now)
    found = None
    for check in () if case.standing.left else CHECKS:
        settings = getattr(rules, check.__name__)
        applies = settings.enabled and settings.severity != "none"
        if applies and (reason := check(view, case, ties, rules, look)):
            severity: Severity = settings.severity or "medium"
            found = Charge(check.__name__, severity, reason, view.now, action=settings.action)
            look.passed(view.now + _AGAIN)  # what ends it may happen to another issue
            break
    if not (found and ties.charge and found.cause == ties.charge.cause):
        ties.charge = found
    moment.passed(due := min(look.next, ties.look_at))
    ties.look_at = due


def deadlock(view: View, case: Case, ties: Ties, rules: Rules, moment: Moment) -> str | None:
    """Issues have waited for one another in a ring for {escalate_after}. It is raised on the one
    with the most links in the ring, or else the oldest."""
    ring = graph.ring(view, case)
    members = {waiter.key: waiter for waiter, _ in ring}
    if not members:
        return None
    if (head := _head(ring)) is not case:
        _look(view, head)
        return None
    if not _is_charged(case, "deadlock"):
        closed_at = max(it.ties.since if it.ties else view.now for it in members.values())
        since = max(closed_at, *(it.standing.fresh_at for it in members.values()))
        if not moment.passed(since + rules.deadlock.escalate_after):
            return None
        if not all(it.standing.waiting for it in members.values()):
            moment.passed(view.now + _AGAIN)
            return None
    if len(members) == 1:
        return "It waits for itself, and so can never start; remove the wait."
    return (
        f"It waits for {_named([it for it in members.values() if it is not case])}, and is "
        "waited for in turn, so none can ever start; remove one of the waits."
    )


def blockers_done(view: View, case: Case, ties: Ties, rules: Rules, moment: Moment) -> str | None:
    """Every issue that it waits for was closed {escalate_after} ago, as was any child, and no run
    has followed."""
    if ties.freed_at is None or not case.standing.waiting or graph.children(view, case):
        return None
    allowed = rules.blockers_done.escalate_after
    since = max(ties.freed_at, ties.child_closed, case.ended)
    if not (_is_charged(case, "blockers_done") and since < math.inf):
        since = max(since, case.standing.fresh_at)
        if not moment.passed(since + allowed):
            return None
    what = "issue" if len(case.blocked_by) == 1 else plural(len(case.blocked_by), "issue")
    return (
        f"The {what} that it waits for finished over {spell_duration(allowed)} ago, and nothing "
        "has woken it; wake its agent."
    )


def breeding(view: View, case: Case, ties: Ties, rules: Rules, moment: Moment) -> str | None:
    """Child issues go {generations} generations deep, or {children} below an issue's own children
    have run, and none has delivered. It is raised on the issue that began it."""
    if not rules.sends_progress or _root(view, case) is not case:
        return None
    depth, tree = {case.key: 0}, list(graph.walk(view, case, _barren_children))
    for parent, child in tree:
        depth.setdefault(child.key, depth[parent.key] + 1)
    ran = [child for _, child in tree if child.standing.last and depth[child.key] > 1]
    lately = view.now - rules.blockers_done.escalate_after
    finishing = any(it.ties and it.ties.child_closed > lately for it, _ in tree)
    deepest, rule = max(depth.values()), rules.breeding
    if deepest < rule.generations and (len(ran) < rule.children or finishing):
        return None
    if not _is_charged(case, "breeding") and 2 * sum(bool(it.group) for _, it in tree) > len(tree):
        return None  # an incident of the fleet explains why they get nowhere
    if not moment.passed(min(it.first_seen for _, it in tree) + 2 * hand_off_after(rules)):
        return None
    return (
        f"Its work keeps being handed on: {plural(len(tree), 'issue')} in {deepest} generations "
        "descend from it, and none has delivered; find what they all lack."
    )


CHECKS: tuple[Callable[[View, Case, Ties, Rules, Moment], str | None], ...] = (
    deadlock,
    blockers_done,
    breeding,
)
"""Each gives its reason. Its name is its cause and its table, and its docstring its wording."""


def chain(view: View, case: Case, cause: str) -> tuple[list[Link], list[str]]:
    """The links that explain an issue's incident, and the issues that wait for it."""
    behind = list(graph.walk(view, case, graph.waiters))
    waits = {(it.issue_id, blocker.issue_id): None for it, blocker in graph.ring(view, case)}
    if cause == "blockers_done":
        waits |= {(case.issue_id, blocker): None for blocker in case.blocked_by}
    waits |= {(it.issue_id, blocker.issue_id): None for blocker, it in behind}
    links = [Link(issue_id=one, relation="waits_for", other_id=other) for one, other in waits]
    if cause == "breeding":
        links[:0] = [
            Link(issue_id=child.issue_id, relation="child_of", other_id=parent.issue_id)
            for parent, child in graph.walk(view, case, _barren_children)
        ]
    waiting = {it.issue_id: None for _, it in behind if it is not case}
    return fitting(links[:MAX_LINKS], _ROOM), fitting(list(waiting), _ROOM)


def _look(view: View, case: Case, wait: float = MINUTE) -> Ties:
    ties = case.ties = case.ties or Ties(view.now)
    ties.look_at = min(ties.look_at, view.now + wait)
    view.touch(case)
    return ties


def _count_blockers(view: View, case: Case, *, anew: bool = False) -> None:
    """One that is known to be closed is remembered here, as the fleet forgets it in time."""
    ties = _look(view, case)
    closed = {it: closings.is_closed(view, case.fleet, it) for it in case.blocked_by}
    ties.finished = [
        it for it, fact in closed.items() if fact or (fact is None and it in ties.finished)
    ]
    if not closed or len(ties.finished) < len(closed):
        ties.freed_at = None
    elif ties.freed_at is None:
        ties.freed_at = view.now if anew or case.standing.waiting else math.inf


def _head(ring: list[graph.Edge]) -> Case:
    links = Counter(it.key for edge in ring for it in edge)
    return max(
        (waiter for waiter, _ in ring),
        key=lambda it: (_is_charged(it, "deadlock"), links[it.key], -it.first_seen, it.key),
    )


def _root(view: View, case: Case) -> Case:
    """The nearest issue above it that has delivered, or else the furthest."""
    for child, parent in graph.walk(view, case, graph.parents):
        if child.standing.delivered:
            break
        case = parent
    return case


def _barren_children(view: View, case: Case) -> list[Case]:
    return [it for it in graph.children(view, case) if not it.standing.delivered]


def _is_charged(case: Case, cause: str) -> bool:
    return case.linked is not None and case.linked.cause == cause


def _named(cases: list[Case]) -> str:
    names = [it.labels.identifier or it.issue_id for it in cases[:_NAMED]]
    return ", ".join(names) + f" and {len(cases) - _NAMED:,} more" * (len(cases) > _NAMED)
