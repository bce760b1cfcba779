"""The `default` policy: an issue is judged by its progress.

`CHECKS`, at the end, is the policy. The first check that holds gives the state and its cause. Any
that holds may escalate, so that a mere label never hides a reason to call a person.
"""

from wakewatch.health import tally
from wakewatch.health.findings import IDLE, WORKING, Check, Finding, plural, spell_failure
from wakewatch.health.issue import Issue
from wakewatch.health.moment import Moment
from wakewatch.health.tally import Tally
from wakewatch.settings.base import spell_duration
from wakewatch.settings.rules import QuietRule, Rules
from wakewatch.verdicts.loops import looping
from wakewatch_schemas.outputs import Severity

_ADVICE = {
    "rate_limited": "check the provider's quota",
    "auth_required": "renew the agent's login or key",
    None: "retrying will not mend it",
}


def findings(issue: Issue, rules: Rules, moment: Moment) -> list[Finding]:
    """Every check that holds, in order."""
    return [finding for check in CHECKS if (finding := check(issue, rules, moment))] or [IDLE]


def recovery_loop(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """The platform has retried again and again, and nothing came of it."""
    rule = rules.recovery_loop
    if not (issue.counts.recovery_wakes and rule.enabled):
        return None
    futile = _futile_wakes(issue)
    if (basis := _reached(futile, rule.wakes, rules, moment)) is None:
        return None
    wakes = tally.count(futile)
    reason = (
        f"The platform has woken the agent {plural(wakes, 'time')} to retry this issue, and "
        "nothing was delivered; unblock it, or close it if the work is done."
    )
    return _counted("recovery_loop", reason, basis, futile, rule.high_wakes)


def crash_loop(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """The last runs all failed."""
    rule = rules.crash_loop
    if not (issue.streak and rule.enabled):
        return None
    if (basis := tally.reached_since(issue.streak, rule.runs)) is None:
        return None
    runs = tally.count(issue.streak)
    failure = issue.last.failure if issue.last else None
    provider = failure.provider if failure else None
    how = f" ({spell_failure(failure)})" if failure else ""
    reason = f"The last {plural(runs, 'run')} failed{how}; {_ADVICE[provider]}."
    return _counted(provider or "crash_loop", reason, basis, issue.streak, rule.high_runs)


def churn(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """Runs that nobody asked for have come and gone."""
    rule, unasked = rules.churn, issue.counts.unasked_runs
    if not rule.enabled or (basis := _reached(unasked, rule.runs, rules, moment)) is None:
        return None
    runs = tally.count(unasked)
    reason = (
        f"{plural(runs, 'run')} that no person or timer asked for finished and delivered nothing; "
        "find what keeps waking the agent."
    )
    if not rules.sends_progress:
        return Finding("zombie", "churn", reason)
    return _counted("churn", reason, basis, unasked, rule.high_runs)


def tool_loop(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """A live run repeats the same calls with the same results."""
    if not rules.tool_loop.enabled:
        return None
    for run in issue.runs:
        if run.loop and (loop := looping(run.loop, rules.tool_loop)):
            reason = f"The live run has {loop.reason}; stop it and look at what it is trying."
            severity: Severity | None = "medium" if loop.escalates else None
            return Finding("zombie", "tool_loop", reason, severity, run.running_since, run.id)
    return None


def silent_run(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """No started run has given a sign for a long time."""
    if not (rules.silent_run.enabled and (started := issue.started)):
        return None
    run = max(started, key=lambda run: run.last_sign)
    told = "The run has given no sign of life for {}; check whether it is hung, and stop it if so."
    finding = _quiet("silent_run", told, run.last_sign, rules.silent_run, moment)
    if finding:
        finding.run_id = run.id
        finding.severity = finding.severity if rules.sends_heartbeats else None
    return finding


def never_started(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """A wake, a queued run or the end of a wait has had no run start."""
    if not rules.never_started.enabled or not (expected := _expected_since(issue)):
        return None
    if issue.started:
        return None
    since = max(min(expected), issue.idle_since, issue.tracked_changed)
    told = "A run has been due for {} and none has started; check the agent and its queue."
    return _quiet("never_started", told, since, rules.never_started, moment)


def working(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """A run is live."""
    return WORKING if issue.runs else None


def errored(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """The agent has said that it stops for good, and no run has followed."""
    last = issue.last
    if not (last and last.gave_up and rules.errored.enabled) or issue.runs:
        return None
    if last.blocked_reason == "operator_decision" and rules.blocked.enabled:
        return None
    return Finding("stalled", "errored", last.gave_up, "medium", last.at, last.run_id)


def blocked(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """The last run was blocked on a decision, which no further run can make."""
    last = issue.last
    if not (last and last.blocked_reason == "operator_decision" and rules.blocked.enabled):
        return None
    reason = "The last run is blocked on a decision that only a person can make."
    return Finding("stalled", "blocked", reason, "medium", last.at, last.run_id)


def stranded(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """The platform has given up, and no run has followed."""
    rule = rules.stranded
    if issue.status != "stranded" or issue.runs or not rule.enabled:
        return None
    stranded_at = issue.changed_at["status"]
    if (issue.last_progress or stranded_at) > stranded_at + rules.settle:
        return None  # not the last run's work landing late: someone has got it going again
    touched = issue.fresh_by == "human" and issue.fresh_at > stranded_at
    since = max(issue.status_since, issue.idle_since, issue.fresh_at, issue.tracked_changed)
    if not moment.passed(since + (rule.after_person if touched else rule.escalate_after)):
        return None
    reason = "The platform has given up on this issue, and no run will follow until a person acts."
    return Finding("stalled", "stranded", reason, "medium", since)


def dropped(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """The last run failed, and nothing has followed or is expected."""
    failure = issue.last.failure if issue.last else None
    if not (failure and rules.dropped.enabled) or issue.runs or issue.wait:
        return None
    if issue.wanted_since is not None:
        return None
    how = spell_failure(failure).replace("{", "{{").replace("}", "}}")
    told = f"The last run failed ({how}), and nothing has retried it for {{}}."
    since = max(issue.idle_since, issue.tracked_changed)
    return _quiet("dropped", told, since, rules.dropped, moment)


def recovery_wake(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """The platform has had to retry, and nothing has come of it yet."""
    if issue.runs or not rules.recovery_wake.enabled:
        return None
    if _reached(issue.counts.recovery_wakes, 1, rules, moment) is None:
        return None
    reason = "The platform has had to retry this issue, and nothing has been delivered since."
    return Finding("zombie", "recovery_wake", reason)


def no_progress(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """Woken several times, with nothing to show."""
    rule, wakes = rules.no_progress, issue.counts.untimed_wakes
    if issue.runs or not rule.enabled or _reached(wakes, rule.wakes, rules, moment) is None:
        return None
    if issue.wait and (issue.wait.until is None or not moment.passed(issue.wait.until)):
        return None
    reason = f"The agent has been woken {plural(tally.count(wakes), 'time')} and delivered nothing."
    return Finding("stalled", "no_progress", reason)


def long_wait(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """A declared wait with no end has gone on and on."""
    rule, wait = rules.long_wait, issue.wait
    if not (wait and wait.until is None and rule.enabled):
        return None
    if not moment.passed(max(wait.since, issue.fresh_at) + rule.label_after):
        return None
    reason = f"It has been waiting, with no end set, for over {spell_duration(rule.label_after)}."
    return Finding("stalled", "long_wait", reason)


def _futile_wakes(issue: Issue) -> Tally:
    """A live run may yet succeed, so the wakes since the last finished one began are not futile."""
    wakes = issue.counts.recovery_wakes
    return tally.until(wakes, issue.last_began) if issue.runs else wakes


def _expected_since(issue: Issue) -> list[float]:
    expected = [run.last_sign for run in issue.runs]
    if issue.wanted_since is not None:
        expected.append(issue.wanted_since)
    if issue.wait and issue.wait.until is not None:
        # What was due before the wait was declared has been put off until its end.
        expected = [since for since in expected if since > issue.wait.since]
        expected.append(max(issue.wait.until, issue.wait.since))
    return expected


def _reached(counted: Tally, threshold: int, rules: Rules, moment: Moment) -> float | None:
    """Since when the count has stood at the threshold, for as long as that is in the window."""
    basis = tally.reached_since(counted, threshold) if counted else None
    return None if basis is None or moment.passed(basis + rules.window) else basis


def _counted(cause: str, reason: str, basis: float, counted: Tally, high: int) -> Finding:
    if (high_basis := tally.reached_since(counted, high)) is None:
        return Finding("zombie", cause, reason, "medium", basis)
    return Finding("zombie", cause, reason, "high", basis, high_basis=high_basis)


def _quiet(cause: str, told: str, since: float, rule: QuietRule, moment: Moment) -> Finding | None:
    overdue = moment.passed(since + rule.escalate_after)
    if not (overdue or moment.passed(since + rule.label_after)):
        return None
    lasted = spell_duration(rule.escalate_after if overdue else rule.label_after)
    return Finding(
        "stalled", cause, told.format(f"over {lasted}"), "medium" if overdue else None, since
    )


CHECKS: tuple[Check, ...] = (
    recovery_loop,
    crash_loop,
    churn,
    tool_loop,
    silent_run,
    never_started,
    working,
    errored,
    blocked,
    stranded,
    dropped,
    recovery_wake,
    no_progress,
    long_wait,
)
