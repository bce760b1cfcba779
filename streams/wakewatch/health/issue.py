"""The record of one issue. It is stored, so add fields and never change one.

Its size is bounded whatever the issue does. Times that start a timer are read from the clock, and
times that order facts are the events' own; they differ only for an event that came late.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, TypeVar

from msgspec import field, json
from msgspec.structs import astuple

from wakewatch.health import tally
from wakewatch.health.heard import ESTIMATES
from wakewatch.health.moment import NEVER, as_datetime, derived_id
from wakewatch.health.news import Calls, News
from wakewatch.health.recent import Recent
from wakewatch.health.rhythm import Rhythm
from wakewatch.health.signals import Charge, Counted, Ending, Labels, Links, Stored, worst_limit
from wakewatch.health.spend import Burst
from wakewatch.health.streak import Streak
from wakewatch.health.tally import Tally
from wakewatch.settings.rules import Rules
from wakewatch.verdicts.loops import LoopState
from wakewatch_schemas.events import Actor, Assignee, IssueStatus, WakeSource
from wakewatch_schemas.outputs import Evidence, Resolution, State
from wakewatch_schemas.summaries import MomentKind

MAX_LIVE_RUNS = 16
MAX_TEXT = 500
MAX_TIMELINE = 48
MAX_BLOCKERS = 64
MAX_LIST_BYTES = 8192
"""Of a run's data sources, or an issue's blockers."""

_T = TypeVar("_T")
Waker = WakeSource | Literal["wait"]


class Run(Stored):
    """A run that is queued or started, and not finished."""

    id: str
    first_at: float
    """The time of its first event."""
    last_at: float
    """The time of its latest."""
    last_sign: float
    """When it was queued, or last showed life, by the clock."""
    started_at: float | None = None
    running_since: float = NEVER
    """When it started, by the clock."""
    paused: bool = False
    """A wait was declared over it, and it has given no sign since."""
    excused: bool = False
    """A person, a timer or the end of a wait asked for it, or it has delivered."""
    loop: LoopState | None = None
    datasources: list[str] = []
    agent_id: str | None = None
    woken_by: Waker | None = None
    for_review: bool = False
    """Its wake spoke of a review."""
    depth: int = 0
    """1 for a helper, 2 for a helper's helper, and so on."""
    calls: Calls | None = None
    delegated: bool = False
    """It has made a child issue, or a helper of its has brought news."""
    delivered_again: bool = False
    idle_at: float = NEVER
    """When it last said that it is alive and doing nothing."""
    idle_for: float = 0.0
    """For how long it has kept saying so."""
    host: str | None = None
    pid: int | None = None


class Lull(Stored):
    """A cause that has gone by itself, and may come back."""

    cause: str
    since: float | None = None
    """None while it is back."""
    proof_takes: float = 0.0
    """How long a lull must last to be believed, given those before it."""


class Laps(Stored):
    """What its runs have added up to since the last fresh start. `health.laps` keeps it."""

    woken_by: Waker | Literal["nobody"] | None = None
    """Who asked for the last one."""
    advanced_at: float = NEVER
    """When the last one that brought news ended."""
    mended_at: float = NEVER
    """When one last succeeded after a failure."""
    barren: Streak | None = None
    """Those that nobody asked for, and whose calls brought nothing new."""
    nonstop: Streak | None = None
    """Those on a timer that gave no rest."""
    ticks: Streak | None = None
    """Those on a schedule that nobody has declared, which brought nothing."""
    prompt: Streak | None = None
    """Those that a person asked for at once, or like clockwork. Only progress clears it."""
    instant: Streak | None = None
    """Those of them, in a row, that were asked for before the last answer could be read."""
    answer_took: float = 0.0
    helpers: Streak | None = None
    """Unfinished helpers of helpers."""
    delivery: int = 0
    """A fingerprint of the last thing delivered."""
    delivered_last: int = 0
    """The same, as the last lap ended."""
    returns: Streak | None = None
    """Deliveries that went back to an earlier one."""
    rounds: Streak | None = None
    """Of review. Only a person clears them."""
    same_answers: int = 0
    reviewed: int = 0
    """1 if the last lap delivered nothing, and 2 if it also met the same error as before."""
    away: float = 0.0
    """For how long it has lately stayed closed, or handed off, before it came back."""
    lull: Lull | None = None


class Counts(Stored):
    """What has happened within the window and since the last fresh start."""

    wakes: Tally = []
    untimed_wakes: Tally = []
    recovery_wakes: Tally = []
    runs: Tally = []
    failed_runs: Tally = []
    unasked_runs: Tally = []
    tokens: Tally = []
    cost_usd: Tally = []

    def drop(self, through: float) -> None:
        """Forget everything up to and including that time."""
        for counted in astuple(self):
            if counted and counted[0] <= through:
                tally.drop(counted, through)

    @property
    def oldest(self) -> float:
        """The time of what will age out first."""
        return min((counted[0] for counted in astuple(self) if counted), default=math.inf)


class Meter(Stored):
    """The backstop's counts, which no fresh start clears."""

    runs: Tally = []
    """Those since the last progress that brought no news, and were on no schedule."""
    tokens: Tally = []
    cost_usd: Tally = []
    """These two are kept only against a limit that the user has set."""
    last_spend: float = NEVER
    usd_burst: Burst | None = None
    token_burst: Burst | None = None
    since: float = NEVER
    """When the counts last started over."""

    def age(self, now: float, rules: Rules) -> None:
        """Forget what has left the backstop's windows."""
        tally.drop(self.runs, now - rules.runaway.window)
        tally.drop(self.tokens, now - rules.over_budget.window)
        tally.drop(self.cost_usd, now - rules.over_budget.window)


class Wait(Stored):
    """A declared wait."""

    since: float
    until: float | None = None
    """When the next run is due."""
    by: Actor = "system"


class Incident(Stored):
    """An open incident, whether or not the fleet stage has let it through."""

    id: str
    cause: str | None = None
    """Of the policy's latest charge. A fresh start clears it."""
    charge: Charge | None = None
    backstop: Charge | None = None
    added_limit: Charge | None = None
    """A plugin's backstop, which begins and ends apart from ours."""
    calm_since: float | None = None
    frozen: bool = False
    """The settings have changed, and nothing has happened since."""
    kept: bool = False
    """Its cause went with that change, so it may not end."""
    muted: list[str] = []
    """The claims that the change brought about by itself. They wait for an event too."""
    settings: int = 0

    @property
    def limit(self) -> Charge | None:
        """Its backstops, as one."""
        return worst_limit(self.backstop, self.added_limit)


class Unreported(Stored):
    """Spend that the fleet stage has not been told of."""

    since: float
    tokens: float = 0.0
    cost_usd: float = 0.0


class Pending(Stored, array_like=True):
    """Why a rule that holds, or nearly does, is not escalating."""

    rule: str
    reason: str
    until: float | None = None


class Issue(Stored):
    """Facts first, then what has been made of them."""

    fleet: str
    issue_id: str
    agent_id: str | None = None
    labels: Labels = field(default_factory=Labels)
    changed_at: dict[str, float] = {}
    """When each field was last set, so that a late event undoes no newer fact."""
    status: IssueStatus = "open"
    assignee: Assignee = "agent"
    wait: Wait | None = None
    status_since: float = NEVER
    """By the clock, so that our own rules give a status that is told late its whole time."""
    status_at: float | None = None
    """By the event's own time, if that was earlier."""
    held_since: float | None = None
    """When a person took it."""
    tracked_changed: float = NEVER
    """When it last became, or ceased to be, an agent's open issue."""
    first_seen: float = NEVER
    last_event: float = NEVER
    links: Links | None = None

    runs: list[Run] = []
    last: Ending | None = None
    last_began: float = NEVER
    """When the last finished run started."""
    let_go: float = NEVER
    """The last sign of a run that was let go. Only a later one brings it back."""
    idle_since: float = NEVER
    """When a run last ended, by the clock."""
    wanted_since: float | None = None
    """A run has been expected since then."""
    asked: bool = False
    """The next run is one that a person, a timer or the end of a wait asked for."""
    woken_by: Waker | None = None
    """Who asked for the next run, whoever that was."""
    for_review: bool = False

    fresh_at: float = NEVER
    fresh_by: Literal["progress", "human"] | None = None
    last_progress: float | None = None
    counts: Counts = field(default_factory=Counts)
    streak: Tally = []
    """Failures in a row. They do not age out."""
    streak_broken: float = NEVER
    news: News = field(default_factory=News)
    laps: Laps = field(default_factory=Laps)
    rhythm: Rhythm = field(default_factory=Rhythm)
    meter: Meter = field(default_factory=Meter)
    unreported: Unreported | None = None
    timeline: list[tuple[float, MomentKind]] = []

    heard: int = 0
    unpriced: str | None = None
    """Both are kept by `heard.note`."""

    states: dict[str, bytes] = {}
    """Of the plugins' rules, by name."""
    followed: dict[str, tuple[float, float]] = {}
    """The times of the earliest and the latest event in each of those."""
    bases: dict[str, float] = {}
    """The plugins' rules that escalated when last asked, and the time of what brought it about."""
    set_aside: dict[str, str] = {}
    """The plugins' rules that have failed on this issue, and how."""
    plugins: int = 0
    """A fingerprint of the plugins and their settings at the time."""

    seen: Recent = field(default_factory=Recent)
    """Ids of events, and of finished runs. Telemetry is kept apart, lest it crowd them out."""
    seen_telemetry: Recent = field(default_factory=Recent)
    seen_usage: Recent = field(default_factory=Recent)
    seen_digests: Recent = field(default_factory=Recent)

    state: State | None = None
    cause: str | None = None
    reason: str | None = None
    state_since: float = NEVER
    settling: dict[str, float] = {}
    """Since when each thing that has yet to be published has held."""
    pending: list[Pending] = []
    lasting: bool = False
    """A rule escalates that no fresh start answers."""
    incident: Incident | None = None
    resolution: Resolution | None = None
    """Of an incident whose end has yet to be reported."""
    reported: bytes = b""
    """A fingerprint of the standing that was last reported."""
    signals: int = 0
    summarised: float = NEVER
    due: float = math.inf
    settings: int = 0
    """A fingerprint of the settings under which `due` was worked out."""

    @property
    def tracked(self) -> bool:
        """Only an open issue that an agent owns has a state."""
        return self.status != "closed" and self.assignee == "agent"

    @property
    def started(self) -> list[Run]:
        """The live runs that have started."""
        return [run for run in self.runs if run.started_at is not None] if self.runs else []

    def run(self, run_id: str) -> Run | None:
        """The live run with that id."""
        for run in self.runs:
            if run.id == run_id:
                return run
        return None

    def opened(self, now: float) -> Incident:
        """The incident, which begins now if there is none."""
        if self.incident is None:
            name = derived_id(self.fleet, self.issue_id, "incident", now, str(self.signals))
            self.incident = Incident(name, settings=self.settings)
        return self.incident

    def awaits_event(self, claim: str) -> bool:
        """Whether a change of settings alone has made the claim hold."""
        return self.incident is not None and claim in self.incident.muted

    def is_newest(self, name: str, at: float) -> bool:
        """Whether a value of that time may set the field. If so, it is taken to have."""
        if at < self.changed_at.get(name, NEVER):
            return False
        self.changed_at[name] = at
        return True

    def note(self, at: float, kind: MomentKind) -> None:
        """Add to the timeline, which keeps the latest moments."""
        self.timeline.append((at, kind))
        del self.timeline[:-MAX_TIMELINE]

    def counted(self) -> Counted:
        """The counts, summed."""
        counts = self.counts
        return Counted(
            wakes=tally.count(counts.wakes),
            recovery_wakes=tally.count(counts.recovery_wakes),
            runs=tally.count(counts.runs),
            failed_runs=tally.count(counts.failed_runs),
            tokens=min(tally.count(counts.tokens), 2**53),
            cost_usd=round(tally.total(counts.cost_usd), 6),
            last_progress=self.last_progress,
            estimated=bool(self.heard & ESTIMATES),
            unpriced=self.unpriced,
        )


def as_evidence(counted: Counted) -> Evidence:
    """The counts, on the wire."""
    return Evidence(
        wakes=counted.wakes,
        recovery_wakes=counted.recovery_wakes,
        runs=counted.runs,
        failed_runs=counted.failed_runs,
        tokens=counted.tokens,
        cost_usd=counted.cost_usd,
        estimated=counted.estimated or None,
        unpriced=counted.unpriced,
        last_progress=None if counted.last_progress is None else as_datetime(counted.last_progress),
    )


def fitting(items: Sequence[_T], room: int) -> list[_T]:
    """As many of the first as take that many bytes as JSON, since an id may take 3 KB."""
    sizes = accumulate(len(json.encode(it, enc_hook=vars)) + 1 for it in items)
    return [it for it, size in zip(items, sizes, strict=True) if size <= room]


def clipped(text: str, limit: int = MAX_TEXT) -> str:
    """A producer's text, short enough to keep."""
    return text if len(text) <= limit else text[: limit - 1] + "…"
