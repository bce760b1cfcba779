"""The `[rules]` table."""

from wakewatch.settings.base import Section


class Rules(Section):
    """The `[rules]` table."""
