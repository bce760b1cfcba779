"""The `[ingest]` table."""

from wakewatch.settings.base import Section


class IngestSettings(Section):
    """The `[ingest]` table."""
