"""Telling people about one issue: raised once, again only to rise, and resolved once.

Each look at an issue goes in three steps. It is *correlated* with others, which may put it in an
incident of the fleet. The holds then *decide*, changing nothing. Last, the decision is *applied*.
"""

from wakewatch.health.findings import spell_failure
from wakewatch.health.fleet import links
from wakewatch.health.fleet.holds import (
    Escalation,
    after_pardon,
    decide,
    explained,
    is_pardonable,
    outage_beginning,
)
from wakewatch.health.fleet.records import Case, Group, Hold, Raised
from wakewatch.health.fleet.view import View
from wakewatch.health.issue import MAX_TEXT, as_evidence
from wakewatch.health.moment import Moment, as_datetime, derived_id
from wakewatch.health.policy import policy_of
from wakewatch.health.signals import Charge, Counted
from wakewatch.settings.base import MINUTE
from wakewatch_schemas import EscalationRaised, EscalationResolved
from wakewatch_schemas.outputs import Action, Resolution, Severity
from wakewatch_schemas.summaries import Held

_RECHECK = 15 * MINUTE
"""What lifts a hold early may happen to another issue."""


def escalate(view: View, case: Case, retry_by: float | None, moment: Moment) -> None:
    """Raise whatever is news, and is not held back."""
    standing, raised = case.standing, case.raised
    if raised and raised.follows is None:
        raised.follows = standing.incident_id
    charge = case.plea if case.plea and not raised else after_pardon(view, case)
    if case.linked and not raised and (charge is None or view.traits(charge.cause).quiet):
        charge = case.linked
    if charge is None:
        case.waiting_since = None
    news, hold = _weigh(view, case, charge, retry_by)
    if hold and standing.charge:
        news, _ = _weigh(view, case, standing.charge.apart, retry_by)
    _apply_hold(view, case, hold, moment)
    if (limit := standing.backstop) and _rises(raised, limit.severity, limit.action or "notify"):
        news.append((limit, limit.action or "notify"))
    if news:
        _raise(view, case, news)


def is_explained(view: View, case: Case) -> bool:
    """Whether a hold casts doubt on the issue's charge. A storm only says that there are many."""
    charge = after_pardon(view, case)
    if charge is None or case.raised:
        return False
    escalation = Escalation(case, charge, view.traits(charge.cause), view.rules_of(case), None)
    _correlate(view, escalation, last_resort=False)
    hold, group = decide(view, escalation), view.find(Group, case.group)
    return bool(hold) and not (group and group.kind == "storm")


def release(view: View, case: Case) -> None:
    """There is nothing to escalate, and so nothing to hold."""
    if case.hold:
        case.hold = case.held_since = view.holds[case.fleet, case.issue_id] = None


def end_linked(view: View, case: Case) -> None:
    """Resolve what was raised for the issue's links, now that they are in order."""
    if case.raised and case.raised.follows is None and not case.plea:
        resolve(view, case, case.standing.left or "recovered")


def as_held(case: Case) -> Held | None:
    """The issue's hold, on the wire."""
    if (hold := case.hold) is None:
        return None
    return Held(
        time=as_datetime(hold.since),
        fleet=case.fleet,
        issue_id=case.issue_id,
        cause=hold.cause,
        hold=hold.name,
        reason=hold.reason,
        until=as_datetime(hold.until) if hold.until else None,
        incident_id=hold.incident_id,
    )


def resolve(view: View, case: Case, resolution: Resolution) -> None:
    """Say that it is over, to those who were told of it."""
    raised, case.raised, case.plea = case.raised, None, None
    if raised is None:
        return
    view.incidents[raised.incident_id] = None
    view.outputs.append(
        EscalationResolved(
            id=derived_id(raised.incident_id, "escalation.resolved"),
            time=as_datetime(view.now),
            fleet=case.fleet,
            incident_id=raised.incident_id,
            scope="issue",
            issue_id=case.issue_id,
            resolution=resolution,
        )
    )


def _rises(raised: Raised | None, severity: Severity, action: Action) -> bool:
    """Whether people have been told nothing, or less."""
    return (
        raised is None
        or (severity == "high" and raised.severity != "high")
        or (action == "hand_off" and raised.action != "hand_off")
    )


def _weigh(
    view: View, case: Case, charge: Charge | None, retry_by: float | None
) -> tuple[list[tuple[Charge, Action]], Hold | None]:
    """If a policy's charge is news, either it and its action, or what holds it back."""
    if charge is None:
        return [], None
    action, rules = charge.action or "hand_off", view.rules_of(case)
    if not _rises(case.raised, charge.severity, action):
        return [], None
    if policy_of(rules).sees_fleet:
        traits = links.TRAITS if charge is case.linked else view.traits(charge.cause)
        if hold := _hold(view, Escalation(case, charge, traits, rules, retry_by)):
            return [], hold
    return [(charge, action)], None


def _hold(view: View, escalation: Escalation) -> Hold | None:
    _correlate(view, escalation, last_resort=False)
    if (pardon := escalation.case.pardon) and is_pardonable(escalation):
        anew = escalation.charge.basis > pardon.through
        if not explained(view, escalation):
            pardon.earned_since = (pardon.earned_since or view.now) if anew else None
    if hold := decide(view, escalation):
        return hold
    _correlate(view, escalation, last_resort=True)
    return decide(view, escalation) if escalation.case.group else None


def _correlate(view: View, escalation: Escalation, *, last_resort: bool) -> None:
    case = escalation.case
    for kind in view.kinds.values():
        if kind.gather and kind.last_resort == last_resort and not (case.group or case.raised):
            kind.gather(view, case, escalation.charge)


def _apply_hold(view: View, case: Case, hold: Hold | None, moment: Moment) -> None:
    if hold is None:
        release(view, case)
        return
    case.held_since = case.held_since or view.now
    if hold.until:
        moment.passed(min(hold.until, view.now + _RECHECK))
    if hold.name == outage_beginning.__name__:
        case.waiting_since = case.waiting_since or view.now
    if case.hold and (case.hold.name, case.hold.until) == (hold.name, hold.until):
        hold.since = case.hold.since
    if hold != case.hold:
        case.hold = hold
        view.holds[case.fleet, case.issue_id] = held = as_held(case)
        if held and view.on_hold:
            view.on_hold(held)


def _raise(view: View, case: Case, news: list[tuple[Charge, Action]]) -> None:
    """The worst charge is told. An incident's severity and action never fall."""
    charge = max((charge for charge, _ in news), key=lambda it: it.severity == "high")
    told = case.raised
    severity: Severity = "high" if told and told.severity == "high" else charge.severity
    actions = {told and told.action, *(action for _, action in news)}
    action: Action = "hand_off" if "hand_off" in actions else "notify"
    standing, last = case.standing, case.standing.last
    own_id = standing.incident_id or derived_id(case.fleet, case.issue_id, "plea", view.now)
    incident_id = case.raised.incident_id if case.raised else own_id
    case.raised = Raised(incident_id, standing.incident_id, severity, action, charge.cause)
    chain, waiting = links.chain(view, case, charge.cause)
    climb = case.climb if case.climb and case.climb.cause == charge.cause else None
    event = EscalationRaised(
        id=derived_id(incident_id, "escalation.raised", severity, action),
        time=as_datetime(view.now),
        fleet=case.fleet,
        incident_id=incident_id,
        scope="issue",
        issue_id=case.issue_id,
        issue_ids=waiting,
        issue_total=len(waiting),
        links=chain or None,
        severity=severity,
        cause=charge.cause,
        action=action,
        reason=f"{charge.reason} {climb.account if climb else ''}".strip(),
        evidence=as_evidence(case.evidence or Counted()),
        agent_id=standing.agent_id,
        agent_name=case.labels.agent_name,
        identifier=case.labels.identifier,
        title=case.labels.title,
        url=case.labels.url,
        run_id=charge.run_id or (climb.run_id if climb else last.run_id if last else None),
        last_error=spell_failure(case.failure, MAX_TEXT) if case.failure else None,
    )
    view.outputs.append(event)
    view.incidents[incident_id] = lambda: event
