"""An issue's incident: opened by a charge that has settled, and ended once.

| it has            | it ends                                                                |
|-------------------|------------------------------------------------------------------------|
| a policy's charge | at a fresh start, or once the charge has been gone a while with no run |
| a backstop's      | after a long time with no spend and no run                             |
| both              | when both have ended                                                   |

Whether and when a person hears of it is for the fleet stage to say.
"""

from wakewatch.health.checks import Answers
from wakewatch.health.findings import Finding
from wakewatch.health.issue import Incident, Issue, Lull, Meter
from wakewatch.health.moment import Moment, derived_id
from wakewatch.health.registry import Registry
from wakewatch.health.rule import Traits
from wakewatch.health.settling import settled, withdraw
from wakewatch.health.signals import Charge
from wakewatch.settings.rules import Rules
from wakewatch_schemas.outputs import Resolution, Severity

_AWAY_TIMES = 3


def review_incident(issue: Issue, answers: Answers, registry: Registry, moment: Moment) -> None:
    """Bring the incident in line with the policy's findings and the backstop's."""
    escalating = [finding for finding in answers.findings if finding.severity]
    limit, rules = answers.limit, moment.rules
    if not (escalating or limit or issue.incident or issue.settling or issue.lasting):
        return
    issue.lasting = not all(registry.traits(it.cause).fresh_start for it in escalating)
    if (incident := issue.incident) and incident.settings != issue.settings:
        incident.settings, incident.kept = issue.settings, not escalating
    _review_charge(issue, escalating, rules, moment)
    _review_backstop(issue, limit, rules, moment)
    if incident := issue.incident:
        cause = registry.traits(incident.cause)
        gone = incident.cause is None or (
            _stayed_calm(issue, incident, cause, moment)
            and _lull_has_lasted(issue, incident.cause, cause, moment)
        )
        if gone and incident.backstop is None:
            issue.incident, issue.resolution = None, _resolution(issue, cause)


def _review_charge(issue: Issue, escalating: list[Finding], rules: Rules, moment: Moment) -> None:
    incident = issue.incident
    standing = incident.charge if incident else None
    if not escalating:
        withdraw(issue, "charge", "high")
    if not (escalating and issue.tracked):
        if incident:
            incident.charge = None
        return
    worst = max(escalating, key=lambda it: (it.severity == "high", it.action != "notify"))
    was_high = standing is not None and standing.severity == "high"
    high = worst.severity == "high" and (was_high or not (incident and incident.frozen))
    if standing is None:
        # Settling goes on while the issue is closed, or a loop that closes it each lap never would.
        issue.settling.setdefault("charge", moment.now)
        reopened = issue.tracked_changed + min(rules.wake_slack, rules.settle)
        if not (moment.passed(reopened) and settled(issue, "charge", rules, moment)):
            return
        _break_lull(issue, worst.cause, moment)
    elif was_high or not high:
        withdraw(issue, "high")
    else:
        high = settled(issue, "high", rules, moment)
    incident = _opened(issue, moment)
    incident.cause, incident.calm_since = worst.cause, None
    incident.charge = _charge(worst, "high" if high else "medium", worst.basis)
    if standing and incident.frozen:
        incident.charge.action = standing.action
    if (newest := max(escalating, key=lambda finding: finding.basis)).basis > worst.basis:
        incident.charge.newest = _charge(newest, "medium", newest.basis)


def _review_backstop(issue: Issue, limit: Finding | None, rules: Rules, moment: Moment) -> None:
    standing = issue.incident.backstop if issue.incident else None
    severity = limit.severity if limit and not (issue.incident and issue.incident.frozen) else None
    if not (limit and severity) or (standing and standing.severity in (severity, "high")):
        withdraw(issue, "backstop")
    elif settled(issue, "backstop", rules, moment):
        _opened(issue, moment).backstop = _charge(limit, severity, moment.now)
        return
    busy_until = max(issue.idle_since, issue.meter.last_spend, standing.basis if standing else 0.0)
    if standing and not issue.runs and moment.passed(busy_until + rules.backstop_quiet):
        _opened(issue, moment).backstop = None
        issue.meter = Meter(since=moment.now)
        laps = issue.laps
        laps.nonstop = laps.ticks = laps.prompt = laps.instant = laps.helpers = None
        withdraw(issue, "backstop")


def _stayed_calm(issue: Issue, incident: Incident, cause: Traits, moment: Moment) -> bool:
    rules = moment.rules
    unmended = issue.tracked and _unmended(issue, cause)
    returning = issue.tracked and "charge" in issue.settling
    kept = issue.tracked and incident.frozen and incident.kept
    if incident.charge or unmended or returning or kept or issue.runs:
        incident.calm_since = None
        return False
    if incident.calm_since is None:
        incident.calm_since = moment.now
    # A loop may close its issue in each lap, and ending with each would page for each.
    proof_takes = max(rules.resolve_after, 0.0 if issue.tracked else _AWAY_TIMES * issue.laps.away)
    return moment.passed(max(incident.calm_since, issue.idle_since) + proof_takes)


def _lull_has_lasted(issue: Issue, name: str, cause: Traits, moment: Moment) -> bool:
    """A job may fail in each round while others succeed in between, which would page for each.

    Silence and a run that wastes are left out: someone must act on each, and so hear of each.
    """
    if not (issue.tracked and cause.symptom) or cause.quiet or cause.ages_out:
        issue.laps.lull = None
        return True
    lull = issue.laps.lull
    if lull is None or lull.cause != name:
        lull = issue.laps.lull = Lull(name)
    lull.since = moment.now if lull.since is None else lull.since
    return moment.passed(lull.since + lull.proof_takes)


def _break_lull(issue: Issue, cause: str | None, moment: Moment) -> None:
    """If its cause is back, the next lull must be longer. Any other is a new matter."""
    if (lull := issue.laps.lull) is None or lull.since is None:
        return
    lasted, longest = moment.now - lull.since, moment.rules.window
    if cause == lull.cause and lasted < longest:
        lull.since = None
        lull.proof_takes = max(lull.proof_takes, min(_AWAY_TIMES * lasted, longest))
        return
    issue.laps.lull = None
    if issue.incident and issue.incident.backstop is None:
        issue.incident, issue.resolution = None, "recovered"


def _unmended(issue: Issue, cause: Traits) -> bool:
    """Whether the runs since have shown that the cause is still there, in another form."""
    if (last := issue.last) is None:
        return False
    if cause.trouble == "never_started":  # a run did start, so its failure is a new matter
        return False
    if cause.trouble == "unmoved" and issue.status == "open" and issue.laps.advanced_at < last.at:
        return issue.laps.woken_by != "timer"
    return last.failure is not None


def _resolution(issue: Issue, cause: Traits) -> Resolution:
    if not issue.tracked:
        return "closed" if issue.status == "closed" else "handed_off"
    return "expired" if cause.ages_out else "recovered"


def _opened(issue: Issue, moment: Moment) -> Incident:
    if issue.incident is None:
        name = derived_id(issue.fleet, issue.issue_id, "incident", moment.now, str(issue.signals))
        issue.incident = Incident(name, settings=issue.settings)
    return issue.incident


def _charge(finding: Finding, severity: Severity, basis: float) -> Charge:
    cause, reason = finding.cause or "", finding.reason or ""
    charge = Charge(cause, severity, reason, basis, finding.run_id, finding.high_basis)
    charge.action = finding.action
    return charge
