"""Rules about an issue that goes round: woken, run or failed again and again."""

from typing import Any

from wakewatch.health import tally
from wakewatch.health.failures import time_to_mend
from wakewatch.health.findings import Finding, Shortfall, plural, spell_failure
from wakewatch.health.issue import Issue
from wakewatch.health.moment import Moment
from wakewatch.health.rule import Sign, rule
from wakewatch.health.streak import length
from wakewatch.health.tally import Tally
from wakewatch.health.wording import ADVICE
from wakewatch.settings.base import spell_duration
from wakewatch.settings.fleet_rules import RuleSettings
from wakewatch.settings.rules import ChurnRule, CrashLoopRule, NoProgressRule, RecoveryLoopRule

_COUNTED: dict[str, Any] = {"fresh_start": True, "symptom": True, "version": 2}


@rule(
    "recovery_loop",
    settings=RecoveryLoopRule,
    needs=[Sign.WAKES, Sign.PROGRESS],
    ages_out=True,
    **_COUNTED | {"version": 3},
)
def recovery_loop(
    issue: Issue, settings: RecoveryLoopRule, moment: Moment
) -> Finding | Shortfall | None:
    """{wakes} recovery wakes were futile. It is `high` from {high_wakes}."""
    if not (issue.counts.recovery_wakes and (futile := _futile_wakes(issue))):
        return None
    if (basis := _reached(futile, settings.wakes, moment)) is None:
        return _short(futile, settings.wakes, "futile recovery wakes", moment)
    wakes = tally.count(futile)
    reason = (
        f"The platform has woken the agent {plural(wakes, 'time')} to retry this issue, and "
        "nothing was delivered; unblock it, or close it if the work is done."
    )
    return _once_it_lasts(
        _counted(reason, basis, futile, settings.high_wakes), futile, issue, moment
    )


@rule(
    "crash_loop",
    settings=CrashLoopRule,
    causes=["rate_limited", "auth_required"],
    needs=[Sign.RUNS],
    **_COUNTED,
)
def crash_loop(issue: Issue, settings: CrashLoopRule, moment: Moment) -> Finding | Shortfall | None:
    """The last {runs} runs failed or timed out, or the last {hopeless_runs} met a lapsed login or a
    spent quota. It is `high` from {high_runs}."""
    if not issue.streak:
        return None
    runs, needed = tally.count(issue.streak), settings.runs
    failure = issue.last.failure if issue.last else None
    if failure and failure.outlook == "hopeless" and not (issue.wait and issue.wait.until):
        needed = min(needed, settings.hopeless_runs + runs - failure.repeats)
    if (basis := tally.reached_since(issue.streak, needed)) is None:
        return Shortfall(runs, needed, "failures in a row")
    provider = failure.provider if failure else None
    how = f" ({spell_failure(failure)})" if failure else ""
    advice = ADVICE[provider].format("the agent's login or key") if provider else None
    reason = f"The last {plural(runs, 'run')} failed{how}; {advice or 'retrying will not mend it'}."
    finding = _counted(reason, basis, issue.streak, settings.high_runs)
    finding.cause = provider
    return _once_it_lasts(finding, issue.streak, issue, moment)


@rule(
    "churn",
    settings=ChurnRule,
    needs=[Sign.WAKES, Sign.RUNS, Sign.PROGRESS],
    ages_out=True,
    **_COUNTED | {"version": 4},
)
def churn(issue: Issue, settings: ChurnRule, moment: Moment) -> Finding | Shortfall | None:
    """{runs} runs that no person, timer or end of a wait asked for have brought no news and
    delivered nothing. It is `high` from {high_runs}. Runs that bring news get {advancing_runs}, or
    {high_runs} once they have taken {advancing_for}."""
    unasked, barren = issue.counts.unasked_runs, issue.laps.barren
    if not (unasked or barren):
        return None
    idle, lacking = tally.after(unasked, issue.laps.advanced_at), "and delivered nothing"
    basis, runs = _reached(idle, settings.runs, moment), tally.count(idle)
    if barren and barren.count >= settings.runs and _counts_yet(barren.last, moment):
        lacking = "and made next to no call that was new"
        if basis is None:  # they are known to have done nothing, however slowly they came
            basis, runs, idle = barren.since, barren.count, [barren.since, 0, barren.last, 0]
    elif basis is None and (basis := _patience_ran_out(unasked, settings, moment)):
        runs, lacking = tally.count(unasked), "and found new things, but delivered nothing"
    if basis is None:
        return _short(idle, settings.runs, "runs", moment)
    reason = (
        f"{plural(runs, 'run')} that no person or timer asked for finished {lacking}; "
        "find what keeps waking the agent."
    )
    if not (moment.rules.sends_progress or length(barren) >= settings.runs):
        return Finding("zombie", reason=reason, why_not="the producers send no progress")
    finding = _counted(reason, basis, idle, settings.high_runs)
    return _once_it_lasts(finding, idle or unasked, issue, moment)


@rule("recovery_wake", needs=[Sign.WAKES, Sign.PROGRESS], live=False, **_COUNTED)
def recovery_wake(issue: Issue, settings: RuleSettings, moment: Moment) -> Finding | None:
    """One recovery wake was futile, and no run is live. It only labels."""
    if not issue.counts.recovery_wakes:
        return None
    if (basis := _reached(_futile_wakes(issue), 1, moment)) is None:
        return None
    reason = "The platform has had to retry this issue, and nothing has been delivered since."
    return Finding("zombie", reason=reason, basis=basis)


@rule(
    "no_progress",
    settings=NoProgressRule,
    needs=[Sign.WAKES, Sign.PROGRESS],
    live=False,
    **_COUNTED,
)
def no_progress(issue: Issue, settings: NoProgressRule, moment: Moment) -> Finding | None:
    """{wakes} wakes, timers aside, brought nothing, and no wait is declared. It only labels."""
    wakes = tally.after(issue.counts.untimed_wakes, issue.laps.advanced_at)
    if (basis := _reached(wakes, settings.wakes, moment)) is None:
        return None
    if issue.wait and (issue.wait.until is None or not moment.passed(issue.wait.until)):
        return None
    reason = f"The agent has been woken {plural(tally.count(wakes), 'time')} and delivered nothing."
    return Finding("stalled", reason=reason, basis=basis)


def _patience_ran_out(unasked: Tally, settings: ChurnRule, moment: Moment) -> float | None:
    """An agent can read new things for ever."""
    slow = unasked and unasked[-2] - unasked[0] >= settings.advancing_for
    return _reached(unasked, settings.high_runs if slow else settings.advancing_runs, moment)


def _futile_wakes(issue: Issue) -> Tally:
    """Those since a run last brought news, or mended a failure.

    A live run may yet succeed, so the wakes since the last finished one began are not futile.
    """
    laps = issue.laps
    wakes = tally.after(issue.counts.recovery_wakes, max(laps.advanced_at, laps.mended_at))
    return tally.until(wakes, issue.last_began) if wakes and issue.runs else wakes


def _once_it_lasts(finding: Finding, counted: Tally, issue: Issue, moment: Moment) -> Finding:
    """A hand-off takes work from an agent, so brief trouble only labels.

    Trouble has lasted when it has come again after long enough, or when that time has passed and
    no run is live that may be mending it.
    """
    failure = issue.last.failure if issue.last else None
    patience = time_to_mend(failure, moment.rules)
    due = min(counted[0], issue.streak[0] if issue.streak else counted[0]) + patience
    if max(counted[-2], issue.last.at if issue.last else counted[-2]) >= due:
        return finding
    if issue.started:
        finding.severity, finding.why_not = None, "the live run may yet mend it"
    elif not moment.passed(due):
        finding.severity, finding.due = None, due
        finding.why_not = f"it has {spell_duration(patience)} to mend by itself"
    return finding


def _counts_yet(basis: float, moment: Moment) -> bool:
    return not moment.passed(basis + moment.rules.window)


def _short(counted: Tally, threshold: int, of: str, moment: Moment) -> Shortfall:
    """How far the count has got, which is said anew as each part of it ages out."""
    while counted and not _counts_yet(counted[0], moment):
        counted = counted[2:]
    return Shortfall(tally.count(counted), threshold, of)


def _reached(counted: Tally, threshold: int, moment: Moment) -> float | None:
    """Since when the count has stood at the threshold, for as long as that is in the window."""
    basis = tally.reached_since(counted, threshold) if counted else None
    return basis if basis is not None and _counts_yet(basis, moment) else None


def _counted(reason: str, basis: float, counted: Tally, high: int) -> Finding:
    if (high_basis := tally.reached_since(counted, high)) is None:
        return Finding("zombie", None, reason, "medium", basis)
    return Finding("zombie", None, reason, "high", basis, high_basis=high_basis)
