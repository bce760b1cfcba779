"""Why an issue's escalation may be held back. A backstop's never is, nor any under `classic`.

A hold changes nothing: it says why, and until when. Its docstring gives its scope and its end.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from wakewatch.health.fleet import graph, groups, outages, tools
from wakewatch.health.fleet.queues import queued_until
from wakewatch.health.fleet.records import Case, Group, Hold
from wakewatch.health.fleet.view import View
from wakewatch.health.moment import NEVER
from wakewatch.health.rule import Traits
from wakewatch.health.signals import Charge
from wakewatch.settings.rules import Rules


@dataclass(frozen=True, slots=True)
class Escalation:
    """What would be raised now, if nothing held it."""

    case: Case
    charge: Charge
    traits: Traits
    rules: Rules
    retry_by: float | None
    """The supervisor has a real retry planned or under way, and may take until then."""


def debris(view: View, it: Escalation) -> Hold | None:
    """Holds an issue of a supervisor's class whose name ends in `debris`, until it is not one."""
    return Hold("the supervisor classes it as debris", None) if it.case.debris else None


def explained(view: View, it: Escalation) -> Hold | None:
    """Holds what an incident of its own fleet explains, until that incident ends."""
    group = view.find(Group, it.case.group)
    if not (group and group.fleet == it.case.fleet and view.kinds[group.kind].explains(it.traits)):
        return None
    reason = f"it is part of the fleet's {group.cause} incident"
    return Hold(reason, None, groups.incident_id(group))


def pardoned(view: View, it: Escalation) -> Hold | None:
    """Holds what an incident explained after that has ended, until it is earned anew, or has been
    left lying for the incident's `grace`, and for a day at most (`window`)."""
    case, pardon = it.case, it.case.pardon
    if pardon is None or not is_pardonable(it):
        return None
    if it.charge.basis > pardon.through:
        earned = pardon.earned_since or view.now
        return Hold("it is in trouble anew after an incident", earned + it.rules.settle)
    reason = "an incident of the fleet that has ended explains it"
    if not (it.traits.quiet or (case.failure and case.standing.running_since is None)):
        return Hold(reason, pardon.granted + it.rules.window)
    grace = it.rules.stranded.escalate_after if case.trouble == "stranded" else pardon.grace
    return Hold(reason, max(pardon.granted, case.ended) + grace)


def blocked(view: View, it: Escalation) -> Hold | None:
    """Holds an issue that goes nowhere while one that it waits for, or that bred it, is stuck, and
    one that lies while its blockers or children are unfinished, until an hour after they finish,
    and for 3 days at most (`queue.hold_at_most`)."""
    case, ties, rules = it.case, it.case.ties, it.rules
    if not it.traits.symptom or it.traits.trouble == "silent" or it.charge is case.linked:
        return None
    until = (case.held_since or view.now) + rules.queue.hold_at_most
    ahead = [other for _, other in graph.walk(view, case, graph.blockers) if other is not case]
    above = [other for _, other in graph.walk(view, case, graph.parents) if other.linked]
    if stuck := next((other for other in (*ahead, *above) if other.raised), None):
        return Hold(f"{stuck.labels.identifier or stuck.issue_id} is stuck before it", until)
    if it.traits.trouble not in ("unmoved", "never_started"):
        return None
    unfinished = len(case.blocked_by) > len(ties.finished if ties else ())
    if unfinished or (it.traits.trouble == "unmoved" and graph.children(view, case)):
        return Hold("it waits for other issues", until)
    if ties is None or it.traits.trouble != "unmoved":
        return None
    freed_at = ties.freed_at if ties.freed_at and ties.freed_at < math.inf else NEVER
    until = max(ties.child_closed, freed_at) + rules.blockers_done.escalate_after
    return Hold("what it waited for has just finished", until)


def queued(view: View, it: Escalation) -> Hold | None:
    """Holds an issue that is due a run while its agent does other work, until the agent has been
    free for as long as the rule allows, or has taken up 5 later issues in a row
    (`queue.passed_over`), and for 3 days at most."""
    wants_a_run = it.traits.trouble in ("never_started", "unmoved")
    until = queued_until(view, it.case) if wants_a_run else None
    return Hold("its agent is working through a queue", until) if until else None


def retrying(view: View, it: Escalation) -> Hold | None:
    """Holds a quiet cause for which the supervisor has a real retry planned, until 3 hours have
    passed (`supervisor.hold_at_most`)."""
    if it.retry_by is None or not it.traits.quiet or it.charge is it.case.plea:
        return None
    return Hold("the supervisor is retrying it", it.retry_by)


def ladder(view: View, it: Escalation) -> Hold | None:
    """Holds a cause whose run has been nudged or aborted, if `supervisor.ladder.page` says so,
    until what followed is known, and for 10 minutes at most (`page_within`)."""
    climb = it.case.climb
    if not (climb and climb.holds_until and climb.cause == it.charge.cause) or it.case.raised:
        return None
    return Hold("the ladder is dealing with its run", climb.holds_until)


def outage_beginning(view: View, it: Escalation) -> Hold | None:
    """Holds a failure that others have met, or are about to, until 5 minutes have passed
    (`outage.patience`): up to 10 for a login or a quota, and 17 for a tool.

    The issue that is retried fastest gets to its threshold first, before the outage shows.
    """
    case, rules = it.case, it.rules
    patience = outages.time_to_show(view, case, rules) if it.traits.symptom else 0.0
    if (it.traits.symptom or it.traits.aborts) and tools.is_shared(view, case, rules):
        patience = tools.time_to_show(rules)
    if case.raised or not patience:
        return None
    until = (case.waiting_since or view.now) + patience
    return Hold("others may be failing as it has, so an outage may be beginning", until)


HOLDS: tuple[Callable[[View, Escalation], Hold | None], ...] = (
    explained,
    debris,
    pardoned,
    blocked,
    queued,
    retrying,
    ladder,
    outage_beginning,
)


def decide(view: View, escalation: Escalation) -> Hold | None:
    """The first hold that applies, and has not run out."""
    for test in HOLDS:
        hold = test(view, escalation)
        if hold and (hold.until is None or hold.until > view.now):
            return replace(hold, name=test.__name__, cause=escalation.charge.cause, since=view.now)
    return None


def is_pardonable(it: Escalation) -> bool:
    """Whether the issue's pardon bears on this charge."""
    pardon = it.case.pardon
    covered = pardon and (it.traits.symptom if pardon.failures else it.traits.quiet)
    return bool(covered) and it.charge is not it.case.plea


def after_pardon(view: View, case: Case) -> Charge | None:
    """The issue's charge, resting as far as it can on what has not been forgiven."""
    charge, pardon = case.standing.charge, case.pardon
    if charge is None or pardon is None or not pardon.failures:
        return charge
    if not view.traits(charge.cause).symptom:
        return charge
    if charge.basis <= pardon.through and charge.newest:
        quiet = view.traits(charge.newest.cause).quiet
        charge = charge.newest if quiet or charge.newest.basis > pardon.through else charge
    return replace(charge, severity="medium") if charge.high_basis <= pardon.through else charge
