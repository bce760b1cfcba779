"""Pauses an agent for a moment. It is resumed even after a crash, and only if the pause is ours."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import datetime, timedelta

import msgspec
import structlog

from wakewatch.destination import Notebook
from wakewatch.platforms.paperclip.api import TIMEOUT, Agent, Api, Gone

log = structlog.get_logger()

AT_REST = ("paused", "terminated", "pending_approval")
"""An agent in one of these states starts no run, and is not ours to change."""
_NOTE = "pause:"


class _Pause(msgspec.Struct):
    """Paperclip does not record who paused an agent, only when. That time is our receipt."""

    asked_at: datetime
    paused_at: datetime | None = None
    version: int = 1

    def explains(self, agent: Agent) -> bool:
        if agent.status != "paused" or agent.pause_reason != "manual" or not agent.paused_at:
            return False
        if self.paused_at:
            return agent.paused_at == self.paused_at
        return timedelta(0) <= agent.paused_at - self.asked_at <= timedelta(seconds=TIMEOUT)


@asynccontextmanager
async def paused(api: Api, notebook: Notebook, agent_id: str) -> AsyncIterator[None]:
    """Inside the block, the agent is at rest."""
    if (await api.agent(agent_id)).status in AT_REST:
        yield
        return
    key, pause = _NOTE + agent_id, _Pause(api.time)
    await notebook.write(key, msgspec.json.encode(pause).decode())
    try:
        agent = Agent.model_validate(await api.call("POST", "agents", agent_id, "pause"))
        pause.paused_at = agent.paused_at
        await notebook.write(key, msgspec.json.encode(pause).decode())
        yield
    finally:
        await asyncio.shield(_resume(api, notebook, agent_id, pause))


async def resume_all(api: Api, notebook: Notebook) -> None:
    """End the pauses that a crash or an outage left behind."""
    for key, note in list(notebook.notes.items()):
        if key.startswith(_NOTE):
            pause = msgspec.json.decode(note, type=_Pause)
            await _resume(api, notebook, key.removeprefix(_NOTE), pause)


async def _resume(api: Api, notebook: Notebook, agent_id: str, pause: _Pause) -> None:
    with suppress(Gone):
        agent = await api.agent(agent_id)
        if pause.explains(agent):
            await api.call("POST", "agents", agent_id, "resume")
        elif agent.status == "paused":
            log.info("somebody else has paused the agent, so it stays paused", agent=agent_id)
    await notebook.write(_NOTE + agent_id, None)
