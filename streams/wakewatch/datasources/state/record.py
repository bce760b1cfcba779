"""A source's one stored record, and a change to it in the making."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from wakewatch_schemas.datasources import (
    AnyDatasourceEvent,
    AuditEntry,
    CheckResult,
    Link,
    Override,
    Proposal,
    Searched,
)
from wakewatch_schemas.events import DEFAULT_FLEET, DatasourceChanged, SourceStatus

MAX_AUDIT = 50
MAX_RECORD_BYTES = 900_000

AGENT = "health-agent"


@dataclass(frozen=True)
class Author:
    """Who makes a change, why, and on what conditions. One that is None is not checked."""

    by: str
    reason: str = ""
    if_updated_at: datetime | None = None
    """Of the proposal or the override that is to be changed."""
    if_endpoint: str | None = None
    """With `then_endpoint`, the endpoint in force before the change, and after it."""
    then_endpoint: str | None = None


class SourceState(BaseModel):
    """Every list is oldest first."""

    version: Literal[1] = 1
    source_id: str
    fleet: str = DEFAULT_FLEET
    status: SourceStatus | None = None
    since: datetime | None = None
    error: str | None = None
    """The cause that was last announced with the status."""
    history: list[CheckResult] = Field(default_factory=list)
    shape: list[str] = Field(default_factory=list)
    """Of the last healthy response."""
    notices: list[Link] = Field(default_factory=list)
    """What the endpoint said of its successor while it still answered."""
    searched_at: datetime | None = None
    last_search: Searched | None = None
    proposals: list[Proposal] = Field(default_factory=list)
    turned_down: dict[str, str] = Field(default_factory=dict)
    """Of the proposals that are no longer kept: each such candidate, and what became of it."""
    overrides: list[Override] = Field(default_factory=list)
    audit: list[AuditEntry] = Field(default_factory=list)
    outbox: list[Annotated[AnyDatasourceEvent | DatasourceChanged, Field(discriminator="type")]] = (
        Field(default_factory=list)
    )
    """Events that are stored with the change that caused them, until Kafka has them."""

    @property
    def override(self) -> Override | None:
        """The one in force."""
        return next((it for it in reversed(self.overrides) if it.enabled), None)

    @property
    def last(self) -> CheckResult | None:
        return self.history[-1] if self.history else None

    @property
    def open_proposals(self) -> list[Proposal]:
        return [it for it in self.proposals if it.status in ("proposed", "approved")]

    def to_bytes(self) -> bytes:
        """The record. If Kafka would not take it, the older half of the history gives way."""
        while len(raw := self.model_dump_json().encode()) > MAX_RECORD_BYTES and self.history:
            del self.history[: len(self.history) // 2 + 1]
        return raw


class Change:
    """A copy of the record to edit. Either all of it is stored, with its events, or none."""

    def __init__(self, state: SourceState, now: datetime) -> None:
        self.state = state.model_copy(deep=True)
        self.now = now

    def stamp(self) -> dict[str, Any]:
        """What every event begins with."""
        return {"id": uuid4().hex, "time": self.now, "source_id": self.state.source_id}

    def emit(self, event: AnyDatasourceEvent | DatasourceChanged) -> None:
        """Publish the event as it is now, whatever happens to its parts later in this change."""
        self.state.outbox.append(event.model_copy(deep=True))

    def audit(self, action: str, what: str, author: Author, **about: str | None) -> None:
        """Say what was done, why, by whom and when."""
        reason = author.reason or "no reason given"
        entry = AuditEntry(
            **self.stamp(), **about, action=action, what=what, reason=reason, by=author.by
        )
        self.state.audit = [*self.state.audit, entry][-MAX_AUDIT:]
        self.emit(entry)


def new_id(prefix: str) -> str:
    """Short enough to type, and unique among one source's."""
    return f"{prefix}-{uuid4().hex[:8]}"
