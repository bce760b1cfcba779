"""What changes a source's endpoint: proposals from search to rollback, and overrides."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

import structlog

from wakewatch.datasources.checks.probe import probe
from wakewatch.datasources.errors import Conflict
from wakewatch.datasources.monitor import Monitor
from wakewatch.datasources.repair.agent import Agent
from wakewatch.datasources.repair.gate import blockers
from wakewatch.datasources.repair.search import Search
from wakewatch.datasources.sources.model import MAX_URL_LENGTH
from wakewatch.datasources.sources.secrets import MASK
from wakewatch.datasources.state import overrides, proposals
from wakewatch.datasources.state.expected import as_expected
from wakewatch.datasources.state.record import AGENT, Author, Change, SourceState
from wakewatch.serving.chat import ChatError
from wakewatch.settings import Settings, UserError
from wakewatch_schemas.datasources import (
    DOWN,
    Endpoint,
    Override,
    OverrideSource,
    Proposal,
    ProposalStatus,
)

_T = TypeVar("_T")
log = structlog.get_logger()


class Repairs:
    """Each method raises `NotFound`, `Conflict` or `Unavailable` rather than do half its job."""

    def __init__(self, monitor: Monitor, settings: Settings) -> None:
        self._monitor = monitor
        self._settings = settings
        self._searching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def generate(
        self, source_id: str, asker: Author | None = None, include_turned_down: bool = False
    ) -> list[Proposal]:
        """Search, and apply the best find if nothing blocks it. The schedule gives no asker."""
        monitor, limits = self._monitor, self._settings.datasources.auto_apply
        target = monitor.target(source_id)
        async with self._searching[source_id]:
            proposals.require_repairable(await monitor.state(source_id))
            found, notes = await self._search(source_id, include_turned_down)
            state = await monitor.state(source_id)
            for proposal in found:
                proposal.auto_apply_blockers = blockers(
                    proposal, target, limits, proposals.turned_down(state)
                )
            author = self._safe(source_id, asker or Author(AGENT))
            author = Author(author.by, author.reason or f"the source is {state.status}")
            new = await monitor.change(
                source_id, lambda it: proposals.add(it, found, author, notes)
            )
            if best := next((it for it in new if not it.auto_apply_blockers), None):
                await self._auto_apply(best)
        state, ids = await monitor.state(source_id), {it.id for it in new}
        wanted = [it for it in state.proposals if it.id in ids or it in state.open_proposals]
        return sorted(wanted, key=lambda it: -it.confidence)

    async def decide(
        self, source_id: str, proposal_id: str, to: ProposalStatus, author: Author
    ) -> Proposal:
        """Approve or reject."""
        return await self._change(
            source_id,
            author,
            lambda it, by: proposals.move(it, proposal_id, to, by),
            lambda state: proposals.find(state, proposal_id),
        )

    async def apply(self, source_id: str, proposal_id: str, author: Author) -> Proposal:
        """Verify the candidate, put it in force, and check until it holds or is rolled back."""
        monitor, settings = self._monitor, self._settings.datasources
        proposal = await monitor.change(
            source_id, lambda it: proposals.movable(it.state, proposal_id, "applied")
        )
        look = await probe(
            monitor.fetcher, monitor.target(source_id), proposal.candidate_endpoint, "nobody"
        )
        if look.result.status != "healthy":
            raise Conflict(
                f"not applied: the candidate is now {look.result.status} ({look.result.error})"
            )
        await self._change(
            source_id,
            author,
            lambda it, by: proposals.apply(it, proposal_id, by, settings.probation),
            lambda state: proposals.find(state, proposal_id),
        )
        # If this is cut short, the schedule goes on with it: the probation is in the record.
        for _ in range(settings.fail_after + settings.recover_after):
            await asyncio.sleep(settings.verify_gap)
            await monitor.check(source_id)
            state = await monitor.state(source_id)
            proposal = next((it for it in state.proposals if it.id == proposal_id), proposal)
            if proposal.rolled_back_at or state.status not in DOWN:
                break
        return proposal

    async def add_override(
        self, source_id: str, endpoint: str, source: OverrideSource, enabled: bool, author: Author
    ) -> Override:
        """A person's override is taken at their word: it is checked next, and never rolled back."""
        url = self._typed(source_id, endpoint)
        return await self._change(
            source_id, author, lambda it, by: overrides.add(it, url, source, by, enabled=enabled)
        )

    async def edit_override(
        self,
        source_id: str,
        override_id: str,
        endpoint: str | None,
        enabled: bool | None,
        author: Author,
    ) -> Override:
        """Change what is given."""
        url = None if endpoint is None else self._typed(source_id, endpoint)
        return await self._change(
            source_id,
            author,
            lambda it, by: overrides.edit(it, override_id, url, enabled, by),
            lambda state: overrides.find(state, override_id),
        )

    async def delete_override(self, source_id: str, override_id: str, author: Author) -> Endpoint:
        """Delete, and give the endpoint that is then in force."""
        await self._change(
            source_id,
            author,
            lambda it, by: overrides.delete(it, override_id, by),
            lambda state: overrides.find(state, override_id),
        )
        return await self._monitor.endpoint(source_id)

    async def roll_back(
        self, source_id: str, author: Author, override_id: str | None = None
    ) -> Endpoint:
        """Switch off the override in force, and give the endpoint that takes over."""
        await self._change(
            source_id, author, overrides.roll_back, lambda it: overrides.in_force(it, override_id)
        )
        return await self._monitor.endpoint(source_id)

    async def _change(
        self,
        source_id: str,
        author: Author,
        edit: Callable[[Change, Author], _T],
        subject: Callable[[SourceState], Proposal | Override | None] = lambda _: None,
    ) -> _T:
        """The checks and the edit are one turn of the ledger, so nothing comes between them."""

        def checked(change: Change) -> _T:
            state, target = change.state, self._monitor.target(source_id)
            with as_expected(author, target, state, subject(state)):
                return edit(change, self._safe(source_id, author))

        return await self._monitor.change(source_id, checked)

    async def _search(self, source_id: str, again: bool) -> tuple[list[Proposal], list[str]]:
        """The finds, and why not the rest. With `again`, what was turned down may come back."""
        monitor, settings = self._monitor, self._settings
        failure = await monitor.look(source_id)
        if failure.result.status not in proposals.REPAIRABLE:
            raise Conflict(f"{source_id} has just been checked, and was {failure.result.status}")
        if failure.result.details.retry_after_seconds:
            return [], ["the provider has told us to wait"]
        state = await monitor.state(source_id)
        avoid = {} if again else proposals.turned_down(state)
        avoid |= {it.candidate_endpoint: "it is proposed already" for it in state.open_proposals}
        target = monitor.target(source_id)
        try:
            search = Search(monitor.fetcher, target, state, failure, settings.datasources, avoid)
        except (LookupError, ValueError):
            return [], ["the endpoint names a variable that the source no longer has"]
        found, notes = await search.discover(), []
        if found or state.open_proposals:
            return found, search.misses()
        if not (settings.model.base_url and settings.datasources.model_agent):
            notes.append("no model was asked: that takes model.base_url and model_agent")
        else:
            try:
                found += filter(None, [await Agent(search, settings).find()])
                notes += [] if found else ["the model found nothing"]
            except ChatError as error:
                notes.append(target.secrets.shown(f"{error}: {error.said}".removesuffix(": ")))
        return found, notes + search.misses() + ([] if found else search.dead_ends())

    async def _auto_apply(self, proposal: Proposal) -> None:
        author = Author(
            AGENT, f"auto-apply, with confidence {proposal.confidence:g}: {proposal.reason}"
        )
        try:
            await self.decide(proposal.source_id, proposal.id, "approved", author)
            await self.apply(proposal.source_id, proposal.id, author)
        except Conflict as error:
            log.warning("not auto-applied", source=proposal.source_id, error=str(error))

    def _safe(self, source_id: str, author: Author) -> Author:
        """People paste URLs into their reasons."""
        shown = self._monitor.target(source_id).secrets.shown
        return Author(shown(author.by, 200), shown(author.reason, 1000))

    def _typed(self, source_id: str, endpoint: str) -> str:
        """A person's URL as a template that is safe to store and to publish."""
        target = self._monitor.target(source_id)
        template = target.secrets.hide(endpoint.strip())
        if len(template) > MAX_URL_LENGTH or not template.isprintable():
            raise UserError(
                f"the endpoint must be one line of at most {MAX_URL_LENGTH:,} characters"
            )
        try:
            url = target.url(template)
        except LookupError:
            raise UserError("an override may use only the variables that its source uses") from None
        except ValueError as error:
            raise UserError(f"the endpoint is {error}") from None
        if MASK in template or (target.secrets.found_in(template) and not target.is_home(url)):
            raise UserError(
                "an override cannot hold a new secret, or take the source's to another host; set "
                f"datasources.endpoints.{source_id} in the settings instead"
            )
        return template
