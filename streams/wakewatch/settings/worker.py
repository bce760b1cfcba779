"""The `[worker]` table."""

from wakewatch.settings.base import Section


class WorkerSettings(Section):
    """The `[worker]` table."""
