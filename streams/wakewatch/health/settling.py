"""Nothing bad is said of an issue until it has held for `settle`."""

from wakewatch.health.issue import Issue
from wakewatch.health.moment import Moment
from wakewatch.settings.rules import Rules


def settled(issue: Issue, claim: str, rules: Rules, moment: Moment) -> bool:
    """Note that the claim holds now, and give whether it has held long enough."""
    if not moment.passed(issue.settling.setdefault(claim, moment.now) + rules.settle):
        return False
    del issue.settling[claim]
    return True


def withdraw(issue: Issue, *claims: str) -> None:
    """These claims do not hold now, so they must start over."""
    for claim in claims:
        issue.settling.pop(claim, None)
