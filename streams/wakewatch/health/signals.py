"""What the issue stage tells the fleet stage.

These are stored, so add fields and never change one. A signal shares its parts with the issue's
record, so a part is replaced and never changed in place once it has been sent.
"""

from typing import Literal

import msgspec

from wakewatch.health.moment import NEVER
from wakewatch_schemas.events import RunStatus
from wakewatch_schemas.outputs import Action, Resolution, Severity

ProviderTrouble = Literal["rate_limited", "auth_required"]
Outlook = Literal["passing", "hopeless"]
TroubleKind = Literal["never_started", "dropped", "stranded", "blocked", "race"]


class Stored(msgspec.Struct, omit_defaults=True, gc=False):
    """Part of a stored record. A field that is absent takes its default."""


class Failure(Stored):
    """How a run failed."""

    code: str
    """The error code, or the status where there was none."""
    error: str | None = None
    exit_code: int | None = None
    provider: ProviderTrouble | None = None
    streak: int = 1
    """Failures in a row, of any kind."""
    repeats: int = 1
    """Failures in a row with this code."""
    since: float = NEVER
    """When the first of those ended."""
    previous: float | None = None
    """When the failure just before it ended, if there was one."""
    lasted: float | None = None
    datasources: list[str] = []
    outlook: Outlook | None = None
    began: float | None = None
    """When the first of its streak ended."""

    @property
    def signature(self) -> str:
        """What failures must share to have one cause."""
        return self.provider or self.code


class FailingTool(Stored):
    """A tool that has given one error since it last worked, and since the last delivery."""

    tool: str
    error: int
    """A fingerprint of the tool and its error."""
    at: float
    """When it last did, to within a few minutes."""
    since: float
    times: int = 1


class Ending(Stored):
    """How an issue's last run ended."""

    run_id: str
    at: float
    status: RunStatus
    agent_id: str | None = None
    failure: Failure | None = None
    """Gone after a fresh start, like the fields below."""
    blocked_reason: str | None = None
    gave_up: str | None = None
    """The evidence that the agent has stopped for good."""
    lost_race: bool = False
    stale_plan: bool = False
    planned: bool = False
    """A limit on its steps ended it."""
    looped: str | None = None
    """The loop in which it was cut off."""


class Charge(Stored):
    """A reason to escalate that has settled."""

    cause: str
    severity: Severity
    reason: str
    basis: float = NEVER
    """The time of the oldest fact that it needs. A pardon for what came before leaves it whole."""
    run_id: str | None = None
    high_basis: float = NEVER
    """The same, for its being `high`."""
    newest: "Charge | None" = None
    """Another charge that holds, and rests on later facts."""
    action: Action | None = None
    """Unless given, the policy's charge is a hand-off and the backstop's is a notice."""
    apart: "Charge | None" = None
    """Another charge that holds, and that nothing which explains this one would explain."""


def worst_limit(*charges: Charge | None) -> Charge | None:
    """The first of the worst of some backstops' charges. It hands off if any of them does."""
    if not (given := [it for it in charges if it]):
        return None
    worst = max(given, key=lambda it: (it.severity == "high", it.action == "hand_off"))
    if worst.action != "hand_off" and any(it.action == "hand_off" for it in given):
        return msgspec.structs.replace(worst, action="hand_off")
    return worst


class Trouble(Stored):
    """Something that the supervisor may be able to mend."""

    kind: TroubleKind
    since: float


class Links(Stored):
    """An issue's ties to others of its fleet."""

    parent_id: str | None = None
    blocked_by: list[str] = []


class LiveRun(Stored, array_like=True):
    """A run that has started, and its process where that is known."""

    id: str
    host: str | None = None
    pid: int | None = None


class Waste(Stored):
    """A finding on a live run, on which the ladder may act. The fields are the finding's."""

    cause: str
    run_id: str
    reason: str
    severity: Severity | None = None
    nudge: str | None = None
    last: float | None = None
    at_once: bool = False
    incident_id: str | None = None
    """Of the agent or the fleet that is past its limit."""


class Standing(Stored):
    """All that the fleet stage needs to know of an issue. It is sent whenever it changes."""

    agent_id: str | None = None
    left: Literal["closed", "handed_off", "expired"] | None = None
    """Why the issue is no longer tracked."""
    fresh_at: float = NEVER
    fresh_by: Literal["progress", "human"] | None = None
    running_since: float | None = None
    silent_since: float | None = None
    last: Ending | None = None
    trouble: Trouble | None = None
    settling: bool = False
    """A charge is about to be made, unless it flickers out."""
    incident_id: str | None = None
    charge: Charge | None = None
    """The policy's, while it holds."""
    backstop: Charge | None = None
    unmoved_since: float | None = None
    allowed: float | None = None
    """How long its rule lets it go without a run."""
    failing_tool: FailingTool | None = None
    links: Links | None = None
    waiting: bool = False
    """It has blockers, and nothing else will move it."""
    parked: bool = False
    """A wait with an end is declared."""
    delivered: bool = False
    """It has a parent or blockers, and has made progress at some time."""
    set_aside: dict[str, str] = {}
    """The plugins' rules that have failed on the issue, and how."""
    runs: list[LiveRun] = []
    """Leading runs before helpers, and the newest first."""
    wastes: list[Waste] = []

    def run(self, run_id: str) -> LiveRun | None:
        """That run, while it is live."""
        return next((it for it in self.runs if it.id == run_id), None)


class Counted(Stored):
    """The evidence, as it goes out."""

    wakes: int = 0
    recovery_wakes: int = 0
    runs: int = 0
    failed_runs: int = 0
    tokens: int = 0
    cost_usd: float = 0.0
    last_progress: float | None = None
    estimated: bool = False
    unpriced: str | None = None


class Labels(Stored):
    """What a person knows an issue by."""

    identifier: str | None = None
    title: str | None = None
    url: str | None = None
    agent_name: str | None = None


class _Signal(Stored, tag_field="signal"):
    time: float
    """The sender's clock, which never goes back."""
    key: bytes
    sequence: int
    """Orders one issue's signals that have the same time."""
    fleet: str

    @property
    def order(self) -> tuple[float, bytes, int]:
        """The one order in which the fleet stage takes signals, however they were partitioned."""
        return self.time, self.key, self.sequence


class Report(_Signal, tag="report"):
    """An issue's standing has changed."""

    issue_id: str
    standing: Standing
    labels: Labels
    evidence: Counted | None = None
    """Sent when the issue is in trouble."""
    resolution: Resolution | None = None
    """Why the incident in the previous report is over."""
    heard: float = NEVER
    """When the issue's last event came."""
    first_seen: float = NEVER


class Spend(_Signal, tag="spend"):
    """What an issue has spent since its last such signal. Sent only where a limit is set."""

    issue_id: str
    agent_id: str | None
    agent_name: str | None
    tokens: float
    cost_usd: float


class Notice(_Signal, tag="notice"):
    """An input that is about no issue, passed on as it came."""

    event: bytes


Signal = Report | Spend | Notice
