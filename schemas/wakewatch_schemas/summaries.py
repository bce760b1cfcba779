"""The present state of things, on a compacted topic, for boards and other readers.

| key | value |
|---|---|
| `["issue", fleet, issue id]` as JSON | `IssueSummary`, until the issue is forgotten |
| `["incident", incident id]` | the latest `EscalationRaised`, with its issues, until resolved |
| `["pulse"]` | `Pulse` |
"""

import json
from typing import Literal

from pydantic import Field

from wakewatch_schemas.events import Assignee, IssueStatus, Model
from wakewatch_schemas.fields import Time
from wakewatch_schemas.outputs import EscalationRaised, Evidence, State

MomentKind = Literal[
    "wake",
    "recovery_wake",
    "human",
    "started",
    "succeeded",
    "failed",
    "timed_out",
    "cancelled",
    "progress",
]


class IssueSummary(Model):
    """One issue, as last judged."""

    type: Literal["issue.summary"] = "issue.summary"
    time: Time
    fleet: str
    issue_id: str
    agent_id: str | None = None
    agent_name: str | None = None
    identifier: str | None = None
    title: str | None = None
    url: str | None = None
    status: IssueStatus = "open"
    assignee: Assignee = "agent"
    state: State
    since: Time
    cause: str | None = None
    reason: str | None = None
    """The rule behind the state, as a sentence."""
    evidence: Evidence
    last_error: str | None = None
    timeline: list[tuple[float, MomentKind]] = Field(default_factory=list)
    """The issue's latest moments, oldest first, at epoch seconds."""


class Pulse(Model):
    """Proof that the worker is judging. Without a recent one, every summary may be stale."""

    type: Literal["worker.pulse"] = "worker.pulse"
    time: Time | None = None
    """How far the slowest partition has been judged. Null until every one has a clock."""
    clock: Literal["wall", "events"]


Summary = IssueSummary | EscalationRaised | Pulse


def summary_key(*parts: str) -> bytes:
    """The key of a summary, from the parts in this module's table."""
    return f"[{','.join(map(json.dumps, parts))}]".encode()
