"""An issue's incident: opened by a charge that has settled, and ended once.

| it has              | it ends                                                                |
|---------------------|------------------------------------------------------------------------|
| a policy's charge   | at a fresh start, or once the charge has been gone a while with no run |
| our backstop's      | after a long time with no spend and no run; the count then starts over |
| a plugin's backstop | once that has not held for as long, since its count does not           |
| several             | when all have ended                                                    |

A cause whose rule cannot be asked has not gone. Whether and when a person hears of an incident is
for the fleet stage to say.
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
    limits, rules, incident = answers.limits, moment.rules, issue.incident
    if not (escalating or limits or incident or issue.settling or issue.lasting):
        return
    causes = [it.cause for it in escalating]
    if unknown := incident is not None and registry.cannot_ask(issue, incident.cause):
        causes.append(incident.cause)
    issue.lasting = not all(registry.traits(it).fresh_start for it in causes)
    added = [it for it in limits if registry.traits(it.cause) in registry.plugged]
    ours = [it for it in limits if it not in added]
    if incident and incident.settings != issue.settings:
        incident.settings, incident.kept = issue.settings, not escalating
        incident.may_rise = not (
            _is_worse(issue, "high", incident.charge, _worst(escalating))
            or _is_worse(issue, "backstop", incident.backstop, _worst(ours))
            or _is_worse(issue, "added_limit", incident.added_limit, _worst(added))
        )
    _review_charge(issue, escalating, rules, moment)
    _review_backstop(issue, _worst(ours), moment)
    _review_added_limit(issue, _worst(added), registry, moment)
    if incident := issue.incident:
        cause = registry.traits(incident.cause)
        gone = incident.cause is None or (
            _stayed_calm(issue, incident, cause, unknown, moment)
            and _lull_has_lasted(issue, incident.cause, cause, moment)
        )
        if gone and incident.limit is None:
            issue.incident, issue.resolution = None, _resolution(issue, cause)


def _worst(findings: list[Finding]) -> Finding | None:
    return max(
        findings, key=lambda it: (it.severity == "high", it.action != "notify"), default=None
    )


def _is_worse(issue: Issue, claim: str, standing: Charge | None, found: Finding | None) -> bool:
    """Whether the finding goes beyond what stands, and had not begun to already."""
    if found is None or claim in issue.settling:
        return False
    if standing is None or found.action != standing.action:
        return True
    return found.severity == "high" and standing.severity != "high"


def _review_charge(issue: Issue, escalating: list[Finding], rules: Rules, moment: Moment) -> None:
    incident = issue.incident
    standing = incident.charge if incident else None
    if not escalating:
        withdraw(issue, "charge", "high")
    if not (issue.tracked and (worst := _worst(escalating))):
        if incident:
            incident.charge = None
        return
    was_high = standing is not None and standing.severity == "high"
    high = worst.severity == "high" and (was_high or not (incident and incident.capped))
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
    if standing and incident.capped:
        incident.charge.action = standing.action
    if (newest := max(escalating, key=lambda finding: finding.basis)).basis > worst.basis:
        incident.charge.newest = _charge(newest, "medium", newest.basis)


def _risen(
    issue: Issue, claim: str, standing: Charge | None, limit: Finding | None, moment: Moment
) -> Charge | None:
    """A backstop's new charge, once it has settled."""
    severity = limit.severity if limit and not (issue.incident and issue.incident.capped) else None
    if not (limit and severity) or (standing and standing.severity in (severity, "high")):
        withdraw(issue, claim)
    elif settled(issue, claim, moment.rules, moment):
        return _charge(limit, severity, moment.now)
    return None


def _review_backstop(issue: Issue, limit: Finding | None, moment: Moment) -> None:
    standing = issue.incident.backstop if issue.incident else None
    if charge := _risen(issue, "backstop", standing, limit, moment):
        standing = _opened(issue, moment).backstop = charge
    busy_until = max(issue.idle_since, issue.meter.last_spend, standing.basis if standing else 0.0)
    if standing and not issue.runs and moment.passed(busy_until + moment.rules.backstop_quiet):
        _opened(issue, moment).backstop = None
        issue.meter = Meter(since=moment.now)
        laps = issue.laps
        laps.nonstop = laps.ticks = laps.prompt = laps.instant = laps.helpers = None
        withdraw(issue, "backstop")


def _review_added_limit(
    issue: Issue, limit: Finding | None, registry: Registry, moment: Moment
) -> None:
    standing = issue.incident.added_limit if issue.incident else None
    if charge := _risen(issue, "added_limit", standing, limit, moment):
        _opened(issue, moment).added_limit = charge
    if limit or standing is None or registry.cannot_ask(issue, standing.cause):
        withdraw(issue, "within_limit")
        return
    since = issue.settling.setdefault("within_limit", moment.now)
    if moment.passed(since + moment.rules.backstop_quiet):
        _opened(issue, moment).added_limit = None
        withdraw(issue, "within_limit")


def _stayed_calm(
    issue: Issue, incident: Incident, cause: Traits, unknown: bool, moment: Moment
) -> bool:
    rules = moment.rules
    unmended = issue.tracked and _unmended(issue, cause)
    returning = issue.tracked and "charge" in issue.settling
    kept = issue.tracked and (unknown or (incident.frozen and incident.kept))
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
    if issue.incident and issue.incident.limit is None:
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
