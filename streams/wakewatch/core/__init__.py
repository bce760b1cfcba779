"""All judgement, with no I/O and no clock. The worker and `replay` are two shells around it."""

from wakewatch.core.fleet import FleetStage
from wakewatch.core.issues import IssueStage, issue_id_of
from wakewatch.core.storage import FORMAT_VERSION, Changes
from wakewatch.core.watchdog import Watchdog

__all__ = ["FORMAT_VERSION", "Changes", "FleetStage", "IssueStage", "Watchdog", "issue_id_of"]
