"""The `[web]` table."""

from wakewatch.settings.base import Section


class WebSettings(Section):
    """The `[web]` table."""
