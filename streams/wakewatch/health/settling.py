"""Nothing bad is said of an issue until it has held for `settle`."""

from wakewatch.health.issue import Issue
from wakewatch.health.moment import Moment
from wakewatch.settings.rules import Rules

OF_LIMITS = ("backstop", "added_limit", "within_limit")
"""The claims that a fresh start leaves standing."""


def settled(issue: Issue, claim: str, rules: Rules, moment: Moment) -> bool:
    """Note that the claim holds now, and give whether it has held long enough."""
    now = moment.now  # which is earlier than the claim only if the clock has been set back
    since = issue.settling[claim] = min(issue.settling.get(claim, now), now)
    if not moment.passed(since + rules.settle):
        return False
    del issue.settling[claim]
    return True


def withdraw(issue: Issue, *claims: str) -> None:
    """These claims do not hold now, so they must start over."""
    for claim in claims:
        issue.settling.pop(claim, None)
