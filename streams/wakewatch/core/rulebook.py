"""The rules in force for each fleet and agent, worked out once."""

from functools import lru_cache

from wakewatch.settings import Settings
from wakewatch.settings.rules import Rules


class Rulebook:
    """`Settings.rules_for`, cached."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._named = {name.lower() for name in settings.agents}
        self._merged = lru_cache(maxsize=4096)(settings.rules_for)
        self.only = None if settings.fleets or settings.agents else settings.rules
        """The rules for everyone, when nothing is overridden."""

    def __call__(
        self, fleet: str, agent_id: str | None = None, agent_name: str | None = None
    ) -> Rules:
        return self.only or self._merged(fleet, self._known(agent_id), self._known(agent_name))

    def _known(self, name: str | None) -> str | None:
        return name if name and name.lower() in self._named else None
