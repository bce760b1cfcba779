"""Why an issue's escalation may be held back. The backstop's never is."""

from msgspec.structs import replace

from wakewatch.health.fleet import groups, outages, silences, storms
from wakewatch.health.fleet.queues import is_queued
from wakewatch.health.fleet.records import SHARED_FAILURES, Case, Group, Pardon
from wakewatch.health.fleet.view import View
from wakewatch.health.moment import Moment
from wakewatch.health.signals import Charge
from wakewatch.settings.rules import Rules

QUIET_CAUSES = ("silent_run", "never_started", "dropped", "stranded")
"""The causes that rest on something not having happened."""


def is_held(view: View, case: Case, charge: Charge, retrying: bool, moment: Moment) -> bool:
    """Whether the charge must wait. On the way, it may turn out to be part of something larger."""
    rules = view.rules_of(case)
    if rules.policy == "classic":
        return False
    if case.group is None and not case.raised:
        _look_for_company(view, case, charge, rules)
    if (
        _explained(view, case, charge)
        or (case.pardon and _pardoned(case, case.pardon, charge, rules, moment))
        or (charge.cause == "never_started" and is_queued(view, case, moment))
        or (retrying and charge.cause in QUIET_CAUSES)
        or _waits_for_outage(view, case, rules, moment)
    ):
        return True
    if case.group is None and not case.raised:
        storms.detect(view, case, rules)
    return _explained(view, case, charge)


def after_pardon(case: Case) -> Charge | None:
    """The issue's charge, resting as far as it can on what has not been forgiven."""
    charge, pardon = case.standing.charge, case.pardon
    if charge is None or pardon is None or not pardon.failures:
        return charge
    if charge.basis <= pardon.through and charge.newest:
        quiet = charge.newest.cause in QUIET_CAUSES
        charge = charge.newest if quiet or charge.newest.basis > pardon.through else charge
    return replace(charge, severity="medium") if charge.high_basis <= pardon.through else charge


def _look_for_company(view: View, case: Case, charge: Charge, rules: Rules) -> None:
    unheard = view.group("source_silent", case.fleet)
    if unheard and charge.cause in QUIET_CAUSES:
        groups.join(view, unheard, case)
    elif charge.cause == "silent_run":
        silences.detect(view, case, rules)


def _explained(view: View, case: Case, charge: Charge) -> bool:
    group = view.find(Group, case.group)
    if group is None:
        return False
    return group.kind in (*SHARED_FAILURES, "storm") or charge.cause in QUIET_CAUSES


def _pardoned(case: Case, pardon: Pardon, charge: Charge, rules: Rules, moment: Moment) -> bool:
    """A pardon lasts until the issue earns the charge anew, or is left lying for too long."""
    if charge is case.plea or not (pardon.failures or charge.cause in QUIET_CAUSES):
        return False
    if charge.basis > pardon.through:
        pardon.earned_since = pardon.earned_since or moment.now
        return not moment.passed(pardon.earned_since + rules.settle)
    pardon.earned_since = None
    lying = charge.cause in QUIET_CAUSES or (case.failure and case.standing.running_since is None)
    grace = rules.stranded.escalate_after if case.trouble == "stranded" else pardon.grace
    return not (lying and moment.passed(max(pardon.granted, case.ended) + grace))


def _waits_for_outage(view: View, case: Case, rules: Rules, moment: Moment) -> bool:
    """The issue that is retried fastest gets to its threshold first, before the outage shows."""
    if case.raised or not outages.may_be_beginning(view, case, rules):
        return False
    case.waiting_since = case.waiting_since or moment.now
    return not moment.passed(case.waiting_since + rules.outage.patience)
