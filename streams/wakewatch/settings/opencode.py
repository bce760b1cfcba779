"""The `[opencode]` table."""

from wakewatch.settings.base import Section


class OpenCodeSettings(Section):
    """The `[opencode]` table."""
