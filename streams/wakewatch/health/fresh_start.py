"""A fresh start: something was delivered, or a person stepped in."""

from typing import Literal

from wakewatch.health import tally
from wakewatch.health.issue import Issue
from wakewatch.health.news import on_delivery
from wakewatch.health.policy import policy_of
from wakewatch.health.settling import OF_LIMITS
from wakewatch.health.signals import Ending
from wakewatch.settings.rules import Rules


def start_afresh(
    issue: Issue, by: Literal["progress", "human"], at: float, now: float, rules: Rules
) -> None:
    """Clear what was counted up to `at`, restart the timers, and resolve the incident."""
    issue.note(at, by)
    if by == "progress":
        issue.last_progress = max(at, issue.last_progress or at)
        tally.drop(issue.meter.runs, at)
    if at < issue.fresh_at:
        return
    issue.fresh_at, issue.fresh_by = at, by
    if policy_of(rules).forgives:
        issue.counts.drop(at)
    break_streak(issue, at)
    _clear_laps(issue, by)
    # Progress that lands just after a run is that run's own, and does not undo how it ended.
    if (last := issue.last) and last.at + (rules.settle if by == "progress" else 0.0) <= at:
        issue.last = Ending(last.run_id, last.at, last.status, last.agent_id)
    if issue.wanted_since is not None:
        issue.wanted_since = now
    for run in issue.runs:
        if run.first_at <= at:
            run.last_sign, run.loop, run.excused, run.idle_for = now, None, True, 0.0
            if run.calls:
                run.calls.rut = None
    if not issue.lasting:
        _end_incident(issue, by, at)


def _clear_laps(issue: Issue, by: Literal["progress", "human"]) -> None:
    laps, rhythm = issue.laps, issue.rhythm
    laps.barren = laps.nonstop = laps.ticks = laps.helpers = laps.returns = None
    rhythm.missed = rhythm.skipped = None
    laps.away, laps.lull = 0.0, None
    if by == "progress":
        laps.prompt = laps.instant = None
        on_delivery(issue.news)
    else:
        laps.rounds, laps.same_answers, issue.news.spin = None, 0, None


def break_streak(issue: Issue, at: float) -> None:
    """No failure up to that time is part of a streak any more."""
    issue.streak_broken = max(issue.streak_broken, at)
    tally.drop(issue.streak, at)


def _end_incident(issue: Issue, by: Literal["progress", "human"], at: float) -> None:
    incident = issue.incident
    charge = incident.charge if incident else None
    if charge and at < (charge.newest or charge).basis:
        return  # it came late, and what has happened since is charge enough
    issue.settling = {name: since for name, since in issue.settling.items() if name in OF_LIMITS}
    if incident and incident.limit:
        incident.charge = incident.cause = None
    elif incident:
        issue.incident, issue.resolution = None, by
