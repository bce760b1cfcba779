"""What a replay found: each incident, and what was spent while it was open."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from wakewatch_schemas import (
    EscalationRaised,
    EscalationResolved,
    Event,
    HealthChanged,
    Input,
    IssueUpdated,
    Output,
    RunFinished,
    Usage,
)
from wakewatch_schemas.events import FleetEvent

IssueKey = tuple[str, str]
"""A fleet and an issue's id."""

_REMEMBERED_IDS = 50_000


@dataclass(slots=True)
class Spend:
    """Finished runs, tokens and money."""

    runs: int = 0
    tokens: int = 0
    cost_usd: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.runs or self.tokens or self.cost_usd)

    def add(self, event: RunFinished | Usage) -> None:
        """Count one event."""
        if isinstance(event, RunFinished):
            self.runs += 1
        else:
            self.tokens += event.tokens or 0
            self.cost_usd += event.cost_usd or 0.0


@dataclass
class Problem:
    """One incident, from its first escalation to its end."""

    raises: list[EscalationRaised]
    resolved: EscalationResolved | None = None
    after: Spend = field(default_factory=Spend)
    """Spent on its issues from its first escalation until it was resolved."""

    @property
    def first(self) -> EscalationRaised:
        """The escalation that would have reached a person."""
        return self.raises[0]

    @property
    def latest(self) -> EscalationRaised:
        """The escalation at its worst."""
        return self.raises[-1]

    @property
    def issues(self) -> list[IssueKey]:
        """Its issue, or those that a fleet's incident named when last raised."""
        named = [self.latest.issue_id] if self.latest.issue_id else self.latest.issue_ids
        return [(self.latest.fleet, issue_id) for issue_id in named]


class Findings:
    """Note each event after the outputs that feeding it gave."""

    def __init__(self, policy: str) -> None:
        self.policy = policy
        self.events = 0
        self.start: datetime | None = None
        self.end: datetime | None = None
        self.total = Spend()
        self.after = Spend()
        """Spent under any open incident, each event counted once."""
        self.names: dict[IssueKey, str | None] = {}
        """Every issue that was seen, with its identifier if it has one."""
        self.unwell: dict[IssueKey, HealthChanged] = {}
        self._states: dict[IssueKey, str] = {}
        self._problems: dict[str, Problem] = {}
        self._open: dict[IssueKey, dict[str, Problem]] = {}
        self._recent: set[tuple[IssueKey, str]] = set()
        self._older: set[tuple[IssueKey, str]] = set()

    @property
    def problems(self) -> list[Problem]:
        """Worst first: by severity, then those still open, then by what they went on to cost."""
        return sorted(
            self._problems.values(),
            key=lambda it: (
                it.latest.severity != "high",
                it.resolved is not None,
                -it.after.cost_usd,
                -it.after.tokens,
                -it.after.runs,
            ),
        )

    @property
    def states(self) -> Counter[str]:
        """How many issues ended in each state."""
        return Counter(self._states.values())

    def name_of(self, issue: IssueKey) -> str:
        """What people call the issue."""
        return self.names.get(issue) or issue[1]

    def note_event(self, event: Input) -> None:
        """Count an input."""
        self.start = self.start or event.time
        self.end = event.time
        if not isinstance(event, Event):
            return
        self.events += 1
        if isinstance(event, FleetEvent):
            return
        issue = (event.fleet, event.issue_id)
        if isinstance(event, IssueUpdated) and event.identifier:
            self.names[issue] = event.identifier
        else:
            self.names.setdefault(issue, None)
        if isinstance(event, RunFinished | Usage) and self._is_new((issue, event.id)):
            self._note_spend(issue, event)

    def note_outputs(self, outputs: Iterable[Output]) -> None:
        """Follow states and incidents."""
        for output in outputs:
            if isinstance(output, HealthChanged):
                issue = (output.fleet, output.issue_id)
                self._states[issue] = output.state
                self.unwell.pop(issue, None)
                if output.cause:
                    self.unwell[issue] = output
            elif isinstance(output, EscalationRaised):
                self._note_raised(output)
            elif isinstance(output, EscalationResolved):
                self._note_resolved(output)

    def note_clock(self, until: float | None) -> None:
        """The clock ran on to that time, in epoch seconds."""
        if self.end and until is not None:
            self.end = max(self.end, datetime.fromtimestamp(until, UTC))

    def _note_raised(self, raised: EscalationRaised) -> None:
        problem = self._problems.setdefault(raised.incident_id, Problem([]))
        problem.raises.append(raised)
        for issue in problem.issues:
            self._open.setdefault(issue, {})[raised.incident_id] = problem

    def _note_resolved(self, resolved: EscalationResolved) -> None:
        if problem := self._problems.get(resolved.incident_id):
            problem.resolved = resolved

    def _note_spend(self, issue: IssueKey, event: RunFinished | Usage) -> None:
        self.total.add(event)
        if problems := self._open.get(issue):
            self._open[issue] = {key: it for key, it in problems.items() if not it.resolved}
            under = [it for it in self._open[issue].values() if it.first.time < event.time]
            for problem in under:
                problem.after.add(event)
            if under:
                self.after.add(event)

    def _is_new(self, identity: tuple[IssueKey, str]) -> bool:
        if identity in self._recent or identity in self._older:
            return False
        if len(self._recent) >= _REMEMBERED_IDS:
            self._older, self._recent = self._recent, set()
        self._recent.add(identity)
        return True
