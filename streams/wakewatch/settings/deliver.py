"""The `[deliver]` table."""

from wakewatch.settings.base import Section


class DeliverSettings(Section):
    """The `[deliver]` table."""
