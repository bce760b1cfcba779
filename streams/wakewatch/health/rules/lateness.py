"""Rules about something that should have happened by now, and has not."""

from typing import Any

from wakewatch.health.findings import Finding, plural, spell_failure
from wakewatch.health.issue import Issue
from wakewatch.health.moment import NEVER, Moment
from wakewatch.health.rule import Sign, never, rule
from wakewatch.health.streak import length
from wakewatch.settings.base import spell_duration
from wakewatch.settings.rules import (
    LeftOpenRule,
    LongWaitRule,
    MissedScheduleRule,
    QuietRule,
    SilentRunRule,
    StrandedRule,
)

_QUIET: dict[str, Any] = {"quiet": True, "fresh_start": True, "symptom": True, "version": 2}
_TIMED = ("timer", "wait")
_ROUTINE = 5
"""After so many runs, their usual length is known."""
_MISSES = 3
"""So many skipped wakes, or due times moved on, are no accident."""


@rule(
    "silent_run",
    settings=SilentRunRule,
    needs=[Sign.RUNS, Sign.LIFE],
    live=True,
    stirred=never,
    trouble="silent",
    aborts=True,
    **_QUIET,
)
def silent_run(issue: Issue, settings: SilentRunRule, moment: Moment) -> Finding | None:
    """No started run has given a sign of life for {label_after}. It escalates at {escalate_after};
    at {idle_after} if its heartbeats say that it is idle; sooner for a routine whose runs are all
    short, and later if the issue has come back from long silences."""
    if not (started := issue.started):
        return None
    run = max(started, key=lambda run: run.last_sign)
    since, wait, rhythm = run.last_sign, issue.wait, issue.rhythm
    if wait and wait.until and wait.since >= min(it.running_since for it in started):
        since = max(since, wait.until)
    if not run.idle_for and not moment.passed(
        since + min(settings.label_after, settings.escalate_after / 2)
    ):
        return None
    since = max(since, issue.status_since)
    allowed = settings.escalate_after
    if rhythm.runs >= _ROUTINE and (rhythm.declared or rhythm.evident):
        allowed = min(allowed, max(allowed / 2, 20 * rhythm.longest_run))
    told = "The run has given no sign of life for {}; check whether it is hung, and stop it if so."
    if run.idle_for >= settings.idle_after and not run.paused:
        allowed = min(allowed, settings.idle_after)
        told = "The run is alive, and has done nothing for {}; see whether it is asking something."
    allowed = max(allowed, min(1.5 * rhythm.longest_silence, 3 * allowed))
    if finding := _overdue(told, since, settings.label_after, allowed, moment):
        finding.run_id = run.id
        if not moment.rules.sends_heartbeats:
            finding.severity, finding.due = None, None
            finding.why_not = "the producers send no signs of life"
    return finding


@rule(
    "never_started",
    settings=QuietRule,
    needs=[Sign.WAKES, Sign.RUNS],
    trouble="never_started",
    **_QUIET,
)
def never_started(issue: Issue, settings: QuietRule, moment: Moment) -> Finding | None:
    """No run has started {label_after} after an accepted wake, a queued run, the end of a wait or
    the first of 3 skipped wakes. It escalates at {escalate_after}, or in half that time if the wait
    named its end."""
    if issue.started or not (expected := _expected_since(issue)):
        return None
    since = max(min(expected), issue.idle_since, issue.tracked_changed)
    told = "A run has been due for {} and none has started; check the agent and its queue."
    if since <= (skipped.since if (skipped := issue.rhythm.skipped) else NEVER):
        told = f"{plural(length(skipped), 'wake')} in a row were skipped, for {{}}; find out why."
    promised = issue.wait is not None and issue.wait.until == since and not issue.runs
    allowed = settings.escalate_after / (2 if promised else 1)
    return _overdue(told, since, settings.label_after, allowed, moment)


@rule(
    "stranded",
    settings=StrandedRule,
    needs=[Sign.UPDATES],
    live=False,
    trouble="stranded",
    **_QUIET | {"version": 3},
)
def stranded(issue: Issue, settings: StrandedRule, moment: Moment) -> Finding | None:
    """The platform gave up, and no run has followed for {escalate_after}, or for {after_person} if
    a person has touched the issue since."""
    if issue.status != "stranded":
        return None
    stranded_at = issue.changed_at["status"]
    if (issue.last_progress or stranded_at) > stranded_at + moment.rules.settle:
        return None  # not the last run's work landing late: someone has got it going again
    restated = issue.fresh_at == stranded_at > issue.status_since  # by the person's own update
    touched = issue.fresh_by == "human" and (issue.fresh_at > stranded_at or restated)
    since = max(issue.status_since, issue.idle_since, issue.fresh_at, issue.tracked_changed)
    if not moment.passed(since + (settings.after_person if touched else settings.escalate_after)):
        return None
    reason = "The platform has given up on this issue, and no run will follow until a person acts."
    return Finding("stalled", None, reason, "medium", since)


@rule("dropped", settings=QuietRule, needs=[Sign.RUNS], live=False, trouble="dropped", **_QUIET)
def dropped(issue: Issue, settings: QuietRule, moment: Moment) -> Finding | None:
    """The last run failed, no wait is declared, and nothing has followed for {label_after}. It
    escalates at {escalate_after}."""
    failure = issue.last.failure if issue.last else None
    if not failure or issue.wait or issue.wanted_since is not None:
        return None
    how = spell_failure(failure).replace("{", "{{").replace("}", "}}")
    told = f"The last run failed ({how}), and nothing has retried it for {{}}."
    since, rhythm = max(issue.idle_since, issue.tracked_changed), issue.rhythm
    if period := rhythm.declared or (issue.laps.woken_by in _TIMED and rhythm.gap):
        since = max(since, issue.last_began + period)  # its next turn is its retry
    hopeless = failure.outlook == "hopeless"
    allowed = (
        min(settings.label_after, settings.escalate_after) if hopeless else settings.escalate_after
    )
    return _overdue(told, since, settings.label_after, allowed, moment)


@rule(
    "missed_schedule",
    settings=MissedScheduleRule,
    needs=[Sign.UPDATES, Sign.RUNS],
    trouble="never_started",
    **_QUIET,
)
def missed_schedule(issue: Issue, settings: MissedScheduleRule, moment: Moment) -> Finding | None:
    """A recurring issue is a period and a half late: at least {at_least}, and at most {at_most} or
    a tenth of its period. A period that is not declared, but plain from its past, gets longer."""
    rhythm, wait = issue.rhythm, issue.wait
    if not (rhythm.declared or rhythm.regular or rhythm.missed) or issue.started:
        return None
    by_person = wait and wait.by == "human" and not wait.until
    paused = wait and by_person and wait.since > max(issue.last_began, rhythm.declared_at)
    if paused or issue.status == "stranded":
        return None
    missed, period = rhythm.missed, rhythm.declared
    if missed and wait and wait.until:
        step = (wait.until - missed.since) / missed.count
        if missed.count < _MISSES and not (period and step < 1.5 * period):
            return None
        due, period = missed.since, period or step
    elif period:
        due = (
            wait.until
            if wait and wait.until
            else max(issue.last_began, rhythm.declared_at) + period
        )
    elif (period := rhythm.evident) and issue.laps.woken_by in _TIMED and not wait:
        # It may have been changed, or keep office hours.
        due = issue.last_began + max(1.5 * period, 1.2 * rhythm.longest_rest) + settings.at_least
    else:
        return None
    allowed = max(settings.at_least, min(1.5 * period, max(settings.at_most, period / 10)))
    since = max(due, issue.idle_since, issue.tracked_changed)
    pushed = f", its time moved on {plural(missed.count, 'time')}" if missed else ""
    told = (
        f"It should run every {spell_duration(period)}, and a run has been due for {{}}{pushed}; "
        "check its scheduler."
    )
    return _overdue(told, since, allowed / 4, allowed, moment)


@rule(
    "left_open",
    settings=LeftOpenRule,
    needs=[Sign.UPDATES],
    live=False,
    trouble="unmoved",
    **_QUIET,
)
def left_open(issue: Issue, settings: LeftOpenRule, moment: Moment) -> Finding | None:
    """It is known to be open, and has had no run, wake, wait or schedule for {label_after}. It
    escalates at {escalate_after}, or at twice its longest rest between runs."""
    if issue.wait or issue.wanted_since is not None or issue.status != "open":
        return None
    last, woken_by = issue.last, issue.laps.woken_by
    if "status" not in issue.changed_at or issue.rhythm.declared or not issue.agent_id:
        return None
    if last is None:
        told = (
            "It was given to its agent {} ago, and nothing has woken it; start it or take it back."
        )
    elif (
        woken_by in (None, "timer")
        or last.failure
        or (last.status == "cancelled" and not last.planned)
    ):
        return None  # a timer may come again, a failure is `dropped`, and someone chose to cancel
    else:
        told = "Its last run ended {} ago, and nothing will move it; close it or wake its agent."
    since = max(issue.idle_since, issue.fresh_at, issue.tracked_changed, issue.changed_at["status"])
    since = max(since, issue.first_seen, issue.let_go)
    allowed = max(settings.escalate_after, 2 * issue.rhythm.longest_rest)
    return _overdue(told, since, settings.label_after, allowed, moment)


@rule("long_wait", settings=LongWaitRule, needs=[Sign.UPDATES], fresh_start=True)
def long_wait(issue: Issue, settings: LongWaitRule, moment: Moment) -> Finding | None:
    """A wait with no end has lasted {label_after}. It only labels."""
    if not (issue.wait and issue.wait.until is None):
        return None
    since = max(issue.wait.since, issue.fresh_at)
    if not moment.passed(since + settings.label_after):
        return None
    lasted = spell_duration(settings.label_after)
    reason = f"It has been waiting, with no end set, for over {lasted}."
    return Finding("stalled", reason=reason, basis=since)


def _expected_since(issue: Issue) -> list[float]:
    expected = [run.last_sign for run in issue.runs]
    if issue.wanted_since is not None:
        expected.append(issue.wanted_since)
    if (skipped := issue.rhythm.skipped) and skipped.count >= _MISSES and not issue.wait:
        expected.append(skipped.since)
    if issue.wait and issue.wait.until is not None:
        # What was due before the wait was declared has been put off until its end.
        expected = [since for since in expected if since > issue.wait.since]
        expected.append(max(issue.wait.until, issue.wait.since))
    return expected


def _overdue(
    told: str, since: float, label_after: float, allowed: float, moment: Moment
) -> Finding | None:
    """A label, and later an escalation. `told` has a place for how long it has been."""
    if moment.passed(due := since + allowed):
        reason = told.format(f"over {spell_duration(allowed)}")
        return Finding("stalled", None, reason, "medium", since, due=due)
    if not moment.passed(since + label_after):
        return None
    reason = told.format(f"over {spell_duration(label_after)}")
    why_not = f"it is given {spell_duration(allowed)}"
    return Finding("stalled", None, reason, None, since, why_not=why_not, due=due)
