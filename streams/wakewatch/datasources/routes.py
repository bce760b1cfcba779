"""The routes under /api/v1/datasources. Whoever mounts them decides who may call them."""

from collections.abc import AsyncIterator
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from wakewatch.datasources.errors import Conflict, NotFound, StandingBy, Unavailable
from wakewatch.datasources.service import Restarting, Service
from wakewatch.datasources.state.record import Author
from wakewatch.serving.people import CALLER
from wakewatch.settings import UserError
from wakewatch_schemas.datasources import (
    CheckAnswer,
    Endpoint,
    Override,
    Proposal,
    SourceDetail,
    SourceHealth,
    SourcesFile,
)
from wakewatch_schemas.fields import Time

PREFIX = "/api/v1/datasources"

_STATUS = {NotFound: 404, Conflict: 409, Unavailable: 503, StandingBy: 503}


class Signed(BaseModel):
    """Who asks for a change, and why. Both go into the audit."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, use_attribute_docstrings=True
    )

    by: str = Field(default="api", min_length=1, max_length=200)
    reason: str = Field(default="", max_length=1000)

    @property
    def author(self) -> Author:
        return Author(CALLER.get().signs(self.by), self.reason)


class SearchRequest(Signed):
    """A request to look for a repair."""

    include_turned_down: bool = True
    """Whether a candidate that was rejected or rolled back may be proposed again."""


class Conditional(Signed):
    """A change that is refused with 409 unless each condition that is given holds."""

    if_updated_at: Time | None = None
    """The `updated_at` of the proposal or the override, as you saw it."""
    if_endpoint: str | None = None
    """The endpoint that you saw in force."""
    then_endpoint: str | None = None
    """The endpoint that you expect in force afterwards."""

    @property
    def author(self) -> Author:
        conditions = self.if_updated_at, self.if_endpoint, self.then_endpoint
        return Author(super().author.by, self.reason, *conditions)


class Rollback(Conditional):
    """Name the override, or a second request undoes the one below it too."""

    override_id: str | None = None


class NewOverride(Conditional):
    """An endpoint to lay over the configured ones."""

    endpoint: str
    reason: str = Field(min_length=1, max_length=1000)
    source: Literal["manual", "migration"] = "manual"
    enabled: bool = True


class OverrideEdit(Conditional):
    """The fields given are changed."""

    endpoint: str | None = None
    enabled: bool | None = None


_UNSIGNED, _ANY_SEARCH, _ANY_ROLLBACK = Conditional(), SearchRequest(), Rollback()


async def _refusals() -> AsyncIterator[None]:
    try:
        yield
    except UserError as error:
        raise HTTPException(_STATUS.get(type(error), 422), str(error)) from None


def routes(service: Service | Restarting) -> APIRouter:
    """A refusal is 404, 409 (an illegal or outdated move), 422 or 503 (no Kafka, or a standby)."""
    router = APIRouter(prefix=PREFIX, tags=["datasources"], dependencies=[Depends(_refusals)])
    proposals = "/{source_id}/repair-proposals"
    overrides = "/{source_id}/overrides"

    @router.get("/health")
    async def all_health() -> list[SourceHealth]:
        """Every source at a glance."""
        return await service.monitor.health()

    @router.get("/file")
    async def sources_file() -> SourcesFile:
        """What is wrong with the file of sources."""
        return SourcesFile(mistakes=service.mistakes[:50])

    @router.post("/health-check-all")
    async def check_all() -> list[CheckAnswer]:
        """Check every source now."""
        return await service.monitor.check_all()

    @router.get("/{source_id}/health")
    async def source_health(source_id: str) -> SourceDetail:
        """One source, with its layers, history and audit."""
        return await service.monitor.detail(source_id)

    @router.post("/{source_id}/health-check")
    async def check(source_id: str) -> CheckAnswer:
        """Check one source now. While its `Retry-After` runs, `checked` is false."""
        return await service.monitor.check(source_id)

    @router.get("/{source_id}/endpoint")
    async def endpoint(source_id: str) -> Endpoint:
        """The endpoint in force, and every layer."""
        return await service.monitor.endpoint(source_id)

    @router.get(proposals)
    async def list_proposals(source_id: str) -> list[Proposal]:
        """The source's proposals, the newest first."""
        return (await service.monitor.state(source_id)).proposals[::-1]

    @router.post(proposals + "/generate")
    async def generate(source_id: str, body: SearchRequest = _ANY_SEARCH) -> list[Proposal]:
        """Look for a repair now, and give the proposals that are open or were just applied."""
        return await service.repairs.generate(source_id, body.author, body.include_turned_down)

    @router.post(proposals + "/{proposal_id}/approve")
    async def approve(source_id: str, proposal_id: str, body: Conditional = _UNSIGNED) -> Proposal:
        """Approve a proposal. Nothing changes until it is applied."""
        return await service.repairs.decide(source_id, proposal_id, "approved", body.author)

    @router.post(proposals + "/{proposal_id}/reject")
    async def reject(source_id: str, proposal_id: str, body: Conditional = _UNSIGNED) -> Proposal:
        """Reject a proposal. Only a search with `include_turned_down` finds it again."""
        return await service.repairs.decide(source_id, proposal_id, "rejected", body.author)

    @router.post(proposals + "/{proposal_id}/apply")
    async def apply(source_id: str, proposal_id: str, body: Conditional = _UNSIGNED) -> Proposal:
        """Put an approved candidate in force. `rolled_back_at` is set if it regressed at once."""
        return await service.repairs.apply(source_id, proposal_id, body.author)

    @router.get(overrides)
    async def list_overrides(source_id: str) -> list[Override]:
        """The source's overrides, the newest first."""
        return (await service.monitor.state(source_id)).overrides[::-1]

    @router.post(overrides, status_code=201)
    async def add_override(source_id: str, body: NewOverride) -> Override:
        """Lay an endpoint over the configured ones."""
        return await service.repairs.add_override(
            source_id, body.endpoint, body.source, body.enabled, body.author
        )

    @router.put(overrides + "/{override_id}")
    async def edit_override(source_id: str, override_id: str, body: OverrideEdit) -> Override:
        """Change an override's endpoint or reason, or switch it on or off."""
        return await service.repairs.edit_override(
            source_id, override_id, body.endpoint, body.enabled, body.author
        )

    @router.delete(overrides + "/{override_id}")
    async def delete_override(
        source_id: str, override_id: str, signed: Annotated[Conditional, Query()]
    ) -> Endpoint:
        """Delete an override, and give the endpoint that is then in force."""
        return await service.repairs.delete_override(source_id, override_id, signed.author)

    @router.post("/{source_id}/rollback")
    async def rollback(source_id: str, body: Rollback = _ANY_ROLLBACK) -> Endpoint:
        """Switch off the override in force, and give the endpoint that takes over."""
        return await service.repairs.roll_back(source_id, body.author, body.override_id)

    return router
