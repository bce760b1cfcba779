"""The backstops' part of an issue's incident. Ours and the plugins' each begin and end apart."""

from wakewatch.health.findings import Finding
from wakewatch.health.issue import Issue, Meter
from wakewatch.health.moment import Moment
from wakewatch.health.settling import settled, withdraw
from wakewatch.health.signals import Charge, worst_limit


def risen(standing: Charge | None, found: list[Finding], now: float) -> Charge | None:
    """The charge that those findings make, if it goes beyond the one that stands."""
    if not found:
        return None
    worst = worst_limit(standing, *(it.charge(now) for it in found))
    return None if worst is standing else worst


def review_ours(issue: Issue, found: list[Finding], moment: Moment) -> None:
    """It ends after a long time with no spend and no run, and the counts then start over."""
    standing = issue.incident.backstop if issue.incident else None
    if charge := _settled(issue, "backstop", risen(standing, found, moment.now), moment):
        standing = issue.opened(moment.now).backstop = charge
    if standing is None or issue.runs:
        return
    busy_until = max(issue.idle_since, issue.meter.last_spend, standing.basis)
    if moment.passed(busy_until + moment.rules.backstop_quiet):
        issue.opened(moment.now).backstop = None
        issue.meter = Meter(since=moment.now)
        laps = issue.laps
        laps.nonstop = laps.ticks = laps.prompt = laps.instant = laps.helpers = None
        withdraw(issue, "backstop")


def review_added(issue: Issue, found: list[Finding], unknown: bool, moment: Moment) -> None:
    """A plugin's count does not start over, so it ends once none has held for as long."""
    standing = issue.incident.added_limit if issue.incident else None
    if charge := _settled(issue, "added_limit", risen(standing, found, moment.now), moment):
        issue.opened(moment.now).added_limit = charge
    if found or unknown or standing is None or issue.awaits_event("within_limit"):
        withdraw(issue, "within_limit")
        return
    since = issue.settling.setdefault("within_limit", moment.now)
    if moment.passed(since + moment.rules.backstop_quiet):
        issue.opened(moment.now).added_limit = None
        withdraw(issue, "within_limit")


def _settled(issue: Issue, claim: str, charge: Charge | None, moment: Moment) -> Charge | None:
    if charge is None or issue.awaits_event(claim):
        withdraw(issue, claim)
        return None
    return charge if settled(issue, claim, moment.rules, moment) else None
