"""The `[datasources]` table."""

from wakewatch.settings.base import Section


class DatasourcesSettings(Section):
    """The `[datasources]` table."""
