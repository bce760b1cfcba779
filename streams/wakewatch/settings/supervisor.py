"""The `[supervisor]` table."""

from wakewatch.settings.base import Section


class SupervisorSettings(Section):
    """The `[supervisor]` table."""
