"""Settings: one TOML file and the environment, with a module for each table."""

from wakewatch.settings.base import UserError
from wakewatch.settings.loading import SettingsError, load_settings
from wakewatch.settings.root import Settings

__all__ = ["Settings", "SettingsError", "UserError", "load_settings"]
