"""Every rule that some settings have, ours and the plugins', and what is derived from them."""

from wakewatch.health.issue import Issue
from wakewatch.health.policy import BUILT_IN
from wakewatch.health.rule import Rule, Traits
from wakewatch.settings import Settings

_UNLISTED = Traits(symptom=True)
"""Of a cause that no rule gives, such as one of the supervisor's failure classes."""


class Registry:
    """The rules, by their causes."""

    def __init__(self, settings: Settings) -> None:
        self.plugged = settings.added(Rule)
        self.rules = [*BUILT_IN, *self.plugged]
        self.checksum = settings.loaded.checksum
        self._incomplete = bool(settings.loaded.failures)
        self.by_cause: dict[str, Rule] = {}
        for rule in self.rules:
            for cause in (rule.name, *rule.causes):
                self.by_cause.setdefault(cause, rule)

    def traits(self, cause: str | None) -> Traits:
        """How that cause is treated."""
        return self.by_cause.get(cause or "", _UNLISTED)

    def cannot_ask(self, issue: Issue, name: str) -> bool:
        """Whether that rule has failed on the issue, or may be in a module that did."""
        return name in issue.set_aside or (self._incomplete and name not in self.by_cause)
