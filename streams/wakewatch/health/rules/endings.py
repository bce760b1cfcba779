"""Rules about what the last run said of itself."""

from wakewatch.health.findings import Finding
from wakewatch.health.issue import Issue
from wakewatch.health.moment import Moment
from wakewatch.health.rule import Sign, rule
from wakewatch.health.signals import Ending
from wakewatch.settings.fleet_rules import RuleSettings


@rule("errored", needs=[Sign.RUNS], live=False, fresh_start=True, symptom=True, version=2)
def errored(issue: Issue, settings: RuleSettings, moment: Moment) -> Finding | None:
    """The last run's `messages` say that it has stopped for good. If a person prompted it, and
    the session waits for them, they first get 15 min to answer (`reply_within`)."""
    last = issue.last
    if not (last and last.gave_up):
        return None
    if last.blocked_reason == "operator_decision" and moment.rules.blocked.enabled:
        return None
    return _for_a_person(issue, last, last.gave_up, moment)


@rule("blocked", needs=[Sign.RUNS], fresh_start=True, symptom=True, version=2)
def blocked(issue: Issue, settings: RuleSettings, moment: Moment) -> Finding | None:
    """The last run's verdict was that it is blocked on `operator_decision`. A person at the session
    gets the same time."""
    last = issue.last
    if not (last and last.blocked_reason == "operator_decision"):
        return None
    reason = "The last run is blocked on a decision that only a person can make."
    return _for_a_person(issue, last, reason, moment)


def _for_a_person(issue: Issue, last: Ending, reason: str, moment: Moment) -> Finding:
    """Whoever sits at the session has just been told. Nine replies in ten come within 15 min."""
    wait = issue.wait
    attended = issue.laps.woken_by == "human" and wait and wait.by == "system" and not wait.until
    finding = Finding("stalled", None, reason, "medium", last.at, last.run_id)
    if attended and not moment.passed(due := issue.idle_since + moment.rules.reply_within):
        finding.severity, finding.why_not, finding.due = None, "its person may yet answer", due
    return finding
