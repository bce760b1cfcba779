"""What a replay found: each incident, and what was spent while it was open."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from wakewatch.core.coverage import Heard, coverage
from wakewatch.core.rulebook import Rulebook
from wakewatch.health import heard
from wakewatch.settings import Settings
from wakewatch_schemas import (
    EscalationRaised,
    EscalationResolved,
    HealthChanged,
    Output,
    SourceUnread,
    Usage,
)
from wakewatch_schemas.events import INPUT_TYPES, FleetEvent
from wakewatch_schemas.outputs import IncidentEvent

IssueKey = tuple[str, str]
"""A fleet and an issue's id."""

_REMEMBERED_IDS = 50_000
_OF_A_FLEET = {kind for kind, model in INPUT_TYPES.items() if issubclass(model, FleetEvent)}


@dataclass(slots=True)
class Spend:
    """Finished runs, tokens and money."""

    runs: int = 0
    tokens: int = 0
    cost_usd: float = 0.0
    estimated: bool = False

    @classmethod
    def of(cls, usage: Usage) -> "Spend":
        """What that event reports."""
        return cls(0, usage.tokens or 0, usage.cost_usd or 0.0, bool(usage.estimated))

    def __bool__(self) -> bool:
        return bool(self.runs or self.tokens or self.cost_usd)

    def add(self, other: "Spend") -> None:
        """Count that too."""
        self.runs += other.runs
        self.tokens += other.tokens
        self.cost_usd += other.cost_usd
        self.estimated |= other.estimated


@dataclass
class Problem:
    """One incident, from its first escalation to its end."""

    raises: list[EscalationRaised]
    resolved: EscalationResolved | None = None
    issues: list[IssueKey] = field(default_factory=list)
    """Its issue, or those that a fleet's incident came to list."""
    issue_total: int = 0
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

    def note_issues(self, latest: IncidentEvent) -> None:
        """Take its issues from the latest word on it."""
        named = [latest.issue_id] if latest.issue_id else latest.issue_ids
        self.issues = [(latest.fleet, issue_id) for issue_id in named]
        self.issue_total = max(latest.issue_total, len(named))


@dataclass(slots=True)
class _Sent:
    """What an issue's producers have sent, as its record has it."""

    agent_id: str | None = None
    agent_name: str | None = None
    heard: int = 0
    unpriced: str | None = None


class Findings:
    """Note each event after the outputs that feeding it gave, and `close` at the end."""

    def __init__(self, policy: str, settings: Settings | None = None) -> None:
        """Without `settings`, it says nothing of coverage."""
        self.policy = policy
        self._settings = settings
        self._sent: defaultdict[IssueKey, _Sent] = defaultdict(_Sent)
        self._unread: dict[tuple[str, str, str], SourceUnread] = {}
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
        self._open: defaultdict[tuple[str, str | None], set[str]] = defaultdict(set)
        """Open incidents, by their issue, which is None for those of a fleet."""
        self._spent: defaultdict[tuple[IssueKey, frozenset[str]], Spend] = defaultdict(Spend)
        """By the incidents then open. Which issues a fleet's will list is known only later."""
        self._recent: set[int] = set()
        self._older: set[int] = set()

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

    def forget_states(self) -> None:
        """Leave how each issue stood at the end out of the report."""
        self._states.clear()
        self.unwell.clear()

    @property
    def caveats(self) -> list[str]:
        """What the rules could not see."""
        if self._settings is None:
            return []
        sent = {
            Heard(fleet, it.agent_id, it.agent_name, it.heard, it.unpriced)
            for (fleet, _), it in self._sent.items()
        }
        covered = coverage(sent, self._unread.values(), Rulebook(self._settings))
        return list(map(str, covered.caveats))

    def name_of(self, issue: IssueKey) -> str:
        """What people call the issue."""
        return self.names.get(issue) or issue[1]

    def note_event(self, event: Any) -> None:
        """Count an input, or a stand-in for one."""
        self.start = self.start or event.time
        self.end, kind = event.time, event.type
        if kind == "clock.tick":
            return
        self.events += 1
        if kind in _OF_A_FLEET:
            if isinstance(event, SourceUnread):
                self._unread[event.fleet, event.producer, event.what] = event
            return
        issue = (event.fleet, event.issue_id)
        sent = self._sent[issue]
        if event.agent_id and event.agent_id != sent.agent_id:
            sent.agent_id, sent.agent_name = event.agent_id, None
        heard.note(sent, event)
        self.names.setdefault(issue, None)
        if kind == "issue.updated":
            sent.agent_name = event.agent_name or sent.agent_name
            self.names[issue] = event.identifier or self.names[issue]
        elif kind in ("run.usage", "run.finished") and self._is_new(hash((issue, event.id))):
            spend = Spend.of(event) if kind == "run.usage" else Spend(runs=1)
            self._note_spend(issue, spend, event.time)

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

    def close(self, until: float | None, still_open: Iterable[EscalationRaised] = ()) -> None:
        """The clock ran on to `until`, leaving those incidents of the fleet as they now stand."""
        if self.end and until is not None:
            self.end = max(self.end, datetime.fromtimestamp(until, UTC))
        for incident in still_open:
            if problem := self._problems.get(incident.incident_id):
                problem.note_issues(incident)
        listed = {(key, issue) for key, it in self._problems.items() for issue in it.issues}
        for (issue, incidents), spend in self._spent.items():
            under = [self._problems[key].after for key in incidents if (key, issue) in listed]
            for tally in [*under, self.after] if under else []:
                tally.add(spend)

    def _note_raised(self, raised: EscalationRaised) -> None:
        problem = self._problems.setdefault(raised.incident_id, Problem([]))
        problem.raises.append(raised)
        problem.note_issues(raised)
        self._open[raised.fleet, raised.issue_id].add(raised.incident_id)

    def _note_resolved(self, resolved: EscalationResolved) -> None:
        if problem := self._problems.get(resolved.incident_id):
            problem.resolved = resolved
            problem.note_issues(resolved)
            self._open[resolved.fleet, resolved.issue_id].discard(resolved.incident_id)

    def _note_spend(self, issue: IssueKey, spend: Spend, time: datetime) -> None:
        self.total.add(spend)
        incidents = [*self._open.get(issue, ()), *self._open.get((issue[0], None), ())]
        if earlier := [it for it in incidents if self._problems[it].first.time < time]:
            self._spent[issue, frozenset(earlier)].add(spend)

    def _is_new(self, identity: int) -> bool:
        if identity in self._recent or identity in self._older:
            return False
        if len(self._recent) >= _REMEMBERED_IDS:
            self._older, self._recent = self._recent, set()
        self._recent.add(identity)
        return True
