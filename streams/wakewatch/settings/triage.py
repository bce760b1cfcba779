"""The `[triage]` table."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import Field

from wakewatch.settings.base import Lower, Section

DoneWhen = Literal["task", "pull_request", "merge", "never"]

_BUILT_IN: dict[str, DoneWhen] = {
    "*-SUP": "never",
    "AUTO-PRMRG-PR-*": "merge",
    "AUTO-IMP-ISSUE-*": "pull_request",
}


class TriageSettings(Section):
    """The `[triage]` table."""

    roles: dict[str, Annotated[DoneWhen, Lower]] = Field(default_factory=dict)
    """When a session is done, by a pattern for its tag: `task`, `pull_request`, `merge` or `never`.
    These come before the built-in `*-SUP`, `AUTO-PRMRG-PR-*` and `AUTO-IMP-ISSUE-*`."""

    def done_when(self, tag: str) -> DoneWhen:
        """The role of a tag, in any letter case. One that no pattern fits is a worker's."""
        for pattern, role in (*self.roles.items(), *_BUILT_IN.items()):
            if fnmatchcase(tag.upper(), pattern.upper()):
                return role
        return "task"
