"""Telling people about one issue: raised once, again only to rise, and resolved once."""

from wakewatch.health.findings import spell_failure
from wakewatch.health.fleet.holds import after_pardon, is_held
from wakewatch.health.fleet.records import Case, Raised
from wakewatch.health.fleet.view import View
from wakewatch.health.issue import MAX_TEXT, as_evidence
from wakewatch.health.moment import Moment, as_datetime, derived_id
from wakewatch.health.signals import Charge, Counted
from wakewatch_schemas import EscalationRaised, EscalationResolved
from wakewatch_schemas.outputs import Action, Resolution, Severity

_ABORTED = ("silent_run", "tool_loop")


def escalate(view: View, case: Case, retrying: bool, moment: Moment) -> None:
    """Raise whatever is news, and is not held back."""
    standing, raised = case.standing, case.raised
    if raised and raised.follows is None:
        raised.follows = standing.incident_id
    was_high = raised is not None and raised.severity == "high"
    was_handed_off = raised is not None and raised.action == "hand_off"

    charge = case.plea if case.plea and not raised else after_pardon(case)
    if charge is None:
        case.waiting_since = None
    elif was_handed_off and (was_high or charge.severity == "medium"):
        _note_abort(case, charge)
        charge = None
    elif is_held(view, case, charge, retrying and charge is not case.plea, moment):
        charge = None
    backstop = standing.backstop
    if backstop and raised and (was_high or backstop.severity == "medium"):
        backstop = None
    if not (news := [each for each in (charge, backstop) if each]):
        return
    worst = max(news, key=lambda each: each.severity == "high")
    severity: Severity = "high" if was_high else worst.severity
    _raise(view, case, worst, severity, "hand_off" if charge or was_handed_off else "notify")
    if charge:
        _note_abort(case, charge)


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


def _raise(view: View, case: Case, charge: Charge, severity: Severity, action: Action) -> None:
    standing, last = case.standing, case.standing.last
    own_id = standing.incident_id or derived_id(case.fleet, case.issue_id, "plea", view.now)
    incident_id = case.raised.incident_id if case.raised else own_id
    case.raised = Raised(incident_id, standing.incident_id, severity, action, charge.cause)
    event = EscalationRaised(
        id=derived_id(incident_id, "escalation.raised", severity, action),
        time=as_datetime(view.now),
        fleet=case.fleet,
        incident_id=incident_id,
        scope="issue",
        issue_id=case.issue_id,
        severity=severity,
        cause=charge.cause,
        action=action,
        reason=charge.reason,
        evidence=as_evidence(case.evidence or Counted()),
        agent_id=standing.agent_id,
        agent_name=case.labels.agent_name,
        identifier=case.labels.identifier,
        title=case.labels.title,
        url=case.labels.url,
        run_id=charge.run_id or (last.run_id if last else None),
        last_error=spell_failure(case.failure, MAX_TEXT) if case.failure else None,
    )
    view.outputs.append(event)
    view.incidents[incident_id] = lambda: event


def _note_abort(case: Case, charge: Charge) -> None:
    if charge.cause in _ABORTED and charge.run_id != case.aborted:
        case.to_abort = charge
