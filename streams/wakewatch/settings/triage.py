"""The `[triage]` table."""

from wakewatch.settings.base import Section


class TriageSettings(Section):
    """The `[triage]` table."""
