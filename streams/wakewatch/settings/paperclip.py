"""The `[paperclip]` table."""

from wakewatch.settings.base import Section


class PaperclipSettings(Section):
    """The `[paperclip]` table."""
