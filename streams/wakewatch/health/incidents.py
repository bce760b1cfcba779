"""An issue's incident: opened by a charge that has settled, and ended once.

| it has            | it ends                                                                |
|-------------------|------------------------------------------------------------------------|
| a policy's charge | at a fresh start, or once the charge has been gone a while with no run |
| a backstop's      | as `limits` says                                                       |
| both              | when both have ended                                                   |

A cause whose rule cannot be asked has not gone. Whether and when a person hears of an incident is
for the fleet stage to say.
"""

from wakewatch.health import limits
from wakewatch.health.checks import Answers
from wakewatch.health.findings import Finding
from wakewatch.health.issue import Incident, Issue, Lull
from wakewatch.health.moment import Moment
from wakewatch.health.registry import Registry
from wakewatch.health.rule import Traits
from wakewatch.health.settling import settled, withdraw
from wakewatch.health.signals import Charge
from wakewatch_schemas.outputs import Resolution

_AWAY_TIMES = 3


def review_incident(issue: Issue, answers: Answers, registry: Registry, moment: Moment) -> None:
    """Bring the incident in line with the policy's findings and the backstop's."""
    escalating = [finding for finding in answers.findings if finding.severity]
    if not (escalating or answers.limits or issue.incident or issue.settling or issue.lasting):
        return
    causes = [*(it.cause for it in escalating), *answers.unasked]
    issue.lasting = not all(it.fresh_start or it.backstop for it in map(registry.traits, causes))
    unknown = any(registry.cannot_ask(issue, it) for it in answers.unasked)
    added = [it for it in answers.limits if registry.traits(it.cause) in registry.plugged]
    ours = [it for it in answers.limits if it not in added]
    if incident := issue.incident:
        if not incident.frozen:
            incident.kept, incident.muted = False, []
        elif incident.settings != issue.settings:
            incident.kept = not escalating and bool(incident.charge or incident.kept)
            incident.muted = _brought_about(issue, incident, escalating, ours, added)
        incident.settings = issue.settings
    _review_charge(issue, escalating, registry, moment)
    limits.review_ours(issue, ours, moment)
    limits.review_added(issue, added, unknown, moment)
    if incident := issue.incident:
        cause = registry.traits(incident.cause)
        gone = incident.cause is None or (
            _stayed_calm(issue, incident, cause, unknown, moment)
            and _lull_has_lasted(issue, incident.cause, cause, moment)
        )
        if gone and incident.limit is None:
            issue.incident, issue.resolution = None, _resolution(issue, cause)


def _brought_about(
    issue: Issue,
    incident: Incident,
    escalating: list[Finding],
    ours: list[Finding],
    added: list[Finding],
) -> list[str]:
    """The claims that hold under new settings, and had not begun to under the old."""
    standing, worst = incident.charge, _worst(escalating) if issue.tracked else None
    if standing is None and "charge" in issue.settling:
        worst = None
    was_high, handed_off = _grade(standing)
    is_high, hands_off = _grade(worst)
    holds = {
        "high": is_high and not was_high,
        "hand_off": hands_off and not handed_off,
        "backstop": limits.risen(incident.backstop, ours, 0.0),
        "added_limit": limits.risen(incident.added_limit, added, 0.0),
        "within_limit": incident.added_limit and not added,
    }
    return [claim for claim, it in holds.items() if it and claim not in issue.settling]


def _grade(it: Finding | Charge | None) -> tuple[bool, bool]:
    """Whether a policy's finding or charge is high, and whether it hands off."""
    return (it.severity == "high", it.action != "notify") if it else (False, False)


def _worst(findings: list[Finding]) -> Finding | None:
    return max(findings, key=_grade, default=None)


def _review_charge(
    issue: Issue, escalating: list[Finding], registry: Registry, moment: Moment
) -> None:
    incident, rules = issue.incident, moment.rules
    standing = incident.charge if incident else None
    if not escalating:
        withdraw(issue, "charge", "high", "apart")
    if not (issue.tracked and (worst := _worst(escalating))):
        if incident:
            incident.charge = None
        return
    was_high, _ = _grade(standing)
    high = worst.severity == "high" and (was_high or not issue.awaits_event("high"))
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
    incident = issue.opened(moment.now)
    incident.cause, incident.calm_since = worst.cause, None
    incident.charge = worst.charge(worst.basis, "high" if high else "medium")
    if issue.awaits_event("hand_off"):
        incident.charge.action = "notify"
    if (newest := max(escalating, key=lambda finding: finding.basis)).basis > worst.basis:
        incident.charge.newest = newest.charge(newest.basis, "medium")
    incident.charge.apart = _apart(issue, standing, worst, escalating, registry, moment)


def _apart(
    issue: Issue,
    standing: Charge | None,
    worst: Finding,
    escalating: list[Finding],
    registry: Registry,
    moment: Moment,
) -> Charge | None:
    """A symptom may be held back for a day, and must not take another trouble with it."""
    others = [it for it in escalating if not registry.traits(it.cause).explicable]
    if not (other := _worst(others)) or other is worst:
        withdraw(issue, "apart")
        return None
    known = standing and (standing.apart or standing.cause == other.cause)
    if known or settled(issue, "apart", moment.rules, moment):
        return other.charge(other.basis)
    return None


def _stayed_calm(
    issue: Issue, incident: Incident, cause: Traits, unknown: bool, moment: Moment
) -> bool:
    rules = moment.rules
    unmended = issue.tracked and _unmended(issue, cause)
    returning = issue.tracked and "charge" in issue.settling
    kept = issue.tracked and (unknown or incident.kept)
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
