"""Events in: what producers tell wakewatch."""

from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal, get_args
from uuid import uuid4

from pydantic import BaseModel, ConfigDict, Field

from wakewatch_schemas import topics
from wakewatch_schemas.fields import AnyCase, Count, Dollars, Id, Time

DEFAULT_FLEET = "default"
CUSTOM = "x."
"""How the type of a `CustomEvent` starts."""
CUSTOM_TYPE = r"^x\.[a-z0-9_.-]{1,100}$"

WakeSource = Literal["human", "agent", "timer", "system"]
WakeOutcome = Literal["accepted", "coalesced", "skipped"]
RunStatus = Literal["succeeded", "failed", "timed_out", "cancelled"]
IssueStatus = Literal["open", "waiting", "stranded", "closed"]
Assignee = Literal["agent", "human", "none"]
Actor = Literal["human", "agent", "system"]
Triage = Literal["finished", "errored", "escalate"]
SourceStatus = Literal[
    "healthy", "degraded", "failed", "schema_changed", "rate_limited", "auth_required"
]


def new_identity() -> dict[str, object]:
    """An ``id`` and a ``time`` for an event that happens now."""
    return {"id": uuid4().hex, "time": datetime.now(UTC)}


class Model(BaseModel):
    """Unknown fields are ignored, so that either side can be upgraded first."""

    model_config = ConfigDict(coerce_numbers_to_str=True, use_attribute_docstrings=True)


class Event(Model):
    """What every input has."""

    topic: ClassVar[str]
    rank: ClassVar[int]
    """The event's place in a run's life, which orders events that have the same time."""

    id: Id
    """The same id again is the same event."""
    type: str
    time: Time
    issue_id: Id
    agent_id: Id | None = None
    fleet: Id = DEFAULT_FLEET
    """A company, team or deployment. An issue is its fleet and its id together."""

    def to_json(self) -> bytes:
        """The record's value on the wire."""
        return self.__pydantic_serializer__.to_json(self, exclude_none=True)


class Wakeup(Event):
    """The platform tried to wake an agent for this issue."""

    topic = topics.WAKEUPS
    rank = 10
    type: Literal["agent.wakeup"] = "agent.wakeup"
    reason: str | None = None
    recovery: bool | None = None
    """The platform is retrying unfinished work. If absent, the reason decides."""
    source: Annotated[WakeSource, AnyCase] = "system"
    outcome: Annotated[WakeOutcome, AnyCase] = "accepted"


class RunEvent(Event):
    """An event about one run."""

    run_id: Id


class RunStep(RunEvent):
    """A step in a run's life."""

    topic = topics.RUNS
    datasources: Annotated[list[Id], Field(max_length=64)] | None = None
    """The ids of the data sources that the run uses."""


class RunQueued(RunStep):
    """A run waits for a free slot."""

    rank = 20
    type: Literal["run.queued"] = "run.queued"


class RunStarted(RunStep):
    """A run executes."""

    rank = 30
    type: Literal["run.started"] = "run.started"
    parent_run_id: Id | None = None
    """This run is a helper of that one."""
    host: Id | None = None
    pid: Annotated[int, Field(ge=1, le=2**32)] | None = None
    """With `host`, the run's process. A nudge or an abort gives both back."""


class Message(Model):
    """One piece of prose from a session."""

    role: Annotated[Literal["assistant", "user", "system"], AnyCase]
    text: str


class TurnFacts(Model):
    """What a run's tool calls showed, whatever its messages say. False means not seen."""

    edited: bool = False
    """It changed a file."""
    committed: bool = False
    pull_request: bool = False
    """It opened one."""
    tests_passed: bool = False
    """Its last run of tests passed, and no edit followed."""
    tests_failed: bool = False
    """Its last run of tests failed."""
    denied: bool = False
    """A tool was refused for want of a permission, and no commit followed."""
    last_call_failed: bool = False


class RunFinished(RunStep):
    """A run ended."""

    rank = 70
    type: Literal["run.finished"] = "run.finished"
    status: Annotated[RunStatus, AnyCase]
    error_code: str | None = None
    error: str | None = None
    exit_code: Annotated[int, Field(ge=-(2**32), le=2**32)] | None = None
    title: str | None = None
    """The session's title."""
    messages: list[Message] | None = None
    """The session's last messages, oldest first."""
    verdict: str | None = None
    """The run's own verdict token."""
    blocked_reason: str | None = None
    expected: Count | None = None
    """How many pieces of work the run took on."""
    shipped: Count | None = None
    """How many were measured as delivered. Absent means unmeasured."""
    facts: TurnFacts | None = None
    """Triage weighs the messages against these."""


class Heartbeat(RunEvent):
    """The run produced output, or is otherwise known to be alive."""

    topic = topics.TELEMETRY
    rank = 40
    type: Literal["run.heartbeat"] = "run.heartbeat"
    active: bool | None = None
    """True: a child process or the model is at work. False: alive, and doing nothing."""


class ToolCall(RunEvent):
    """One tool call and its result."""

    topic = topics.TELEMETRY
    rank = 40
    type: Literal["run.tool_call"] = "run.tool_call"
    tool: str
    input_hash: str | None = None
    output_hash: str | None = None
    error: bool | None = None


class Usage(RunEvent):
    """Spend since the run's last such event."""

    topic = topics.TELEMETRY
    rank = 45
    type: Literal["run.usage"] = "run.usage"
    tokens: Count | None = None
    cost_usd: Dollars | None = None
    estimated: bool | None = None
    """The cost is tokens times a price, and not a figure that the source gave."""
    model: str | None = None
    """The model that used the tokens. Without `cost_usd`, it is named as having no price."""


class Progress(Event):
    """Something durable was delivered, or a child or blocker finished. A comment is neither."""

    topic = topics.TELEMETRY
    rank = 50
    type: Literal["issue.progress"] = "issue.progress"
    kind: str | None = None
    digest: str | None = None
    """Of what was delivered. The same digest again is no progress."""


class IssueUpdated(Event):
    """The fields given have changed."""

    topic = topics.TELEMETRY
    rank = 60
    type: Literal["issue.updated"] = "issue.updated"
    status: Annotated[IssueStatus, AnyCase] | None = None
    """`waiting` is a declared wait. `stranded` means that the platform has given up."""
    assignee: Annotated[Assignee, AnyCase] | None = None
    by: Annotated[Actor, AnyCase] = "system"
    waiting_until: Time | None = None
    """When the next run is due."""
    identifier: str | None = None
    title: str | None = None
    url: str | None = None
    agent_name: str | None = None
    parent_id: Id | None = None
    """The issue, in the same fleet, that spawned this one."""
    blocked_by: Annotated[list[Id], Field(max_length=1000)] | None = None
    """The whole list of issues that it waits for. An empty list clears it."""
    due_every_seconds: Annotated[float, Field(ge=0, le=10**9)] | None = None
    """A recurring issue should have a run this often. 0 ends its schedule."""


class RunTriaged(RunEvent):
    """A model's verdict on a finished run that the rules could not settle."""

    topic = topics.TELEMETRY
    rank = 80
    type: Literal["run.triaged"] = "run.triaged"
    triage: Annotated[Triage, AnyCase]
    reason: str


class CustomEvent(Event):
    """An event of your own about an issue, with any fields, for a plugin's rule to read."""

    model_config = ConfigDict(extra="allow")

    topic = topics.TELEMETRY
    rank = 55
    type: Annotated[str, Field(pattern=CUSTOM_TYPE)]


class FleetEvent(Event):
    """An event about no issue. Its `issue_id` only keys the record."""

    topic = topics.TELEMETRY
    rank = 0
    issue_id: Id = "(fleet)"


class DatasourceChanged(FleetEvent):
    """A data source's lasting state has changed."""

    type: Literal["datasource.changed"] = "datasource.changed"
    source_id: Id
    status: Annotated[SourceStatus, AnyCase]
    error: str | None = None


class SourceHeartbeat(FleetEvent):
    """A producer is alive, and promises to say so again. If it does not, that is an incident."""

    type: Literal["source.heartbeat"] = "source.heartbeat"
    producer: Id
    every_seconds: Annotated[float, Field(gt=0, le=86_400)] = 60
    stopping: bool = False
    """The producer is being retired, so its silence is no incident."""


class SourceUnread(FleetEvent):
    """A producer sends something that is not read. No rule sees this: it is shown to people."""

    type: Literal["source.unread"] = "source.unread"
    producer: Id
    what: Id
    """A plural, such as "spans with the attribute `x`"."""
    count: Count
    """How many so far. 0 takes an earlier report back."""
    advice: Id | None = None


class SupervisorSwitched(FleetEvent):
    """The kill switch, which covers every fleet, was thrown or released."""

    type: Literal["supervisor.switched"] = "supervisor.switched"
    enabled: bool
    by: str | None = None


class SupervisorOverruled(FleetEvent):
    """A person has acknowledged, silenced or called a false alarm, or has taken that back."""

    type: Literal["supervisor.overruled"] = "supervisor.overruled"
    statement: Id
    """Its key on the control topic."""
    said: str | None = None
    """Its value there. Absent if it is taken back."""


class ClockTick(Model):
    """Nothing earlier will follow on this partition."""

    rank: ClassVar[int] = 100
    type: Literal["clock.tick"] = "clock.tick"
    time: Time

    def to_json(self) -> bytes:
        """The record's value on the wire."""
        return self.__pydantic_serializer__.to_json(self)


Input = (
    Wakeup
    | RunQueued
    | RunStarted
    | RunFinished
    | Heartbeat
    | ToolCall
    | Usage
    | Progress
    | IssueUpdated
    | RunTriaged
    | DatasourceChanged
    | SourceHeartbeat
    | SourceUnread
    | SupervisorSwitched
    | SupervisorOverruled
    | ClockTick
)
AnyInput = Input | CustomEvent
INPUT_TYPES: dict[str, type[Event] | type[ClockTick]] = {
    model.model_fields["type"].default: model for model in get_args(Input)
}


def order_of(event: Event | ClockTick) -> tuple[float, int, str]:
    """The order in which events are judged: by time, then place in a run's life, then id."""
    return event.time.timestamp(), event.rank, event.id if isinstance(event, Event) else ""
