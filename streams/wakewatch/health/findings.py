"""What a rule says when it holds, or nearly does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from wakewatch.health.issue import Issue, clipped
from wakewatch.health.moment import NEVER, Moment
from wakewatch.health.signals import Charge, Failure
from wakewatch.settings.rules import Rules
from wakewatch_schemas.outputs import Action, Severity, State


@dataclass(slots=True)
class Finding:
    """A state, its cause and, if it escalates, a severity."""

    state: State
    cause: str | None = None
    """The rule's name, unless given."""
    reason: str | None = None
    severity: Severity | None = None
    basis: float = NEVER
    """The time of the oldest fact that it needs."""
    run_id: str | None = None
    high_basis: float = NEVER
    """The same, for its being `high`."""
    action: Action | None = None
    """Unless given, a backstop notifies and any other rule hands the issue off."""
    why_not: str | None = None
    """Why it does not escalate yet, as a clause. Without one, no severity means a mere label."""
    due: float | None = None
    """When it will escalate, if nothing changes."""
    nudge: str | None = None
    """What to tell the run's agent now, in the rule's own words: never a tool's or an agent's."""
    last: float | None = None
    """When the run last did what the rule objects to. If given, only doing it again is going on."""
    at_once: bool = False
    """A limit that the user has set is passed, so the run is stopped with no nudge or settling."""

    def charge(self, basis: float, severity: Severity | None = None) -> Charge:
        """What the fleet stage is told of a finding that escalates."""
        severity = severity or self.severity or "medium"
        told = (self.cause or "", severity, self.reason or "", basis, self.run_id, self.high_basis)
        return Charge(*told, action=self.action)


class Shortfall(NamedTuple):
    """A count that has yet to reach a rule's threshold: 4 of 6 "runs"."""

    have: float
    need: float
    of: str


Check = Callable[[Issue, Rules, Moment], Finding | None]

WORKING = Finding("working", reason="A run is live.")
IDLE = Finding("idle", reason="No run is live, and nothing is wrong.")
UNTRACKED = Finding("untracked", reason="The issue is closed, or no longer an agent's.")


def plural(count: int, noun: str) -> str:
    """ "1 run", "2 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spell_failure(failure: Failure, limit: int = 120) -> str:
    """A failure's code and the start of its text, on one line."""
    text = clipped(" ".join((failure.error or "").split()), limit)
    return f"{failure.code}: {text}" if text else failure.code
