"""From notes to events. A turn is a run, and its subagents' calls are part of it.

Silence counts as a hang only when it can mean nothing else. It does not:
- while a permission or a question is open, or after the turn has ended;
- with a person at the keyboard, since Claude Code reports nothing when they press Esc;
- in a session known only from its log events, which show no end of a turn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from wakewatch.platforms.digests import MAX_MESSAGE
from wakewatch.platforms.sessions import INSTANT, Call, Ending, Recent, Session, is_yes
from wakewatch.settings.ingest import IngestSettings
from wakewatch_schemas import Event, Message
from wakewatch_schemas.fields import Count, Dollars, Id

AGENT = "claude-code"
MAX_SESSIONS = 10_000
MAX_REPEATS = 10_000

_INTERACTIVE = ("cli", "claude-vscode", "claude-desktop", "claude-desktop-3p", "local-agent")
_ASKING_TOOLS = ("AskUserQuestion", "ExitPlanMode")
_CALLS = ("PostToolUse", "PostToolUseFailure")
_SIGNS = (*_CALLS, "PreToolUse", "PermissionRequest", "PermissionDenied", "SubagentStart", "Usage")
_NEEDS_USER = ("permission_prompt", "idle_prompt", "agent_needs_input", None)
_LEFT = ("clear", "resume", "logout", "prompt_input_exit")
_TURN_OVER = ("", "")


class Note(BaseModel):
    """See `notes`. A log event is put in the same form, with `logged` set."""

    v: Literal[1] = 1
    id: Id
    at: float = Field(gt=1e8, lt=1e11)
    session: Id
    event: Id
    logged: bool = False
    issue: Id | None = None
    fleet: Id | None = None
    agent: Id | None = None
    unattended: Id | None = None
    entrypoint: Id | None = None
    title: Id | None = None
    folder: Id | None = None
    prompt: Id | None = None
    automatic: bool = False
    subagent: Id | None = None
    tool: Id | None = None
    call: Id | None = None
    input_hash: Id | None = None
    output_hash: Id | None = None
    failed: bool = False
    interrupted: bool = False
    delivered: Id | None = None
    delivered_hash: Id | None = None
    kind: Id | None = None
    error: str | None = Field(default=None, max_length=2 * MAX_MESSAGE)
    message: str | None = Field(default=None, max_length=2 * MAX_MESSAGE)
    delegating: bool = False
    tokens: Count = 0
    cost_usd: Dollars | None = None


@dataclass
class _Memory:
    session: Session
    hooked: bool = False
    attended: bool = False
    title: str | None = None
    run: str | None = None
    ended_prompt: str | None = None
    """The prompt of the last turn that ended, or "" if its id was not given."""
    asks: set[tuple[str, str]] = field(default_factory=set)
    """The subagent and the tool of each question that is open."""
    waiting: bool = False


class Turns:
    """Follows the latest sessions. After a restart, a note's prompt id finds its run again."""

    def __init__(self, settings: IngestSettings) -> None:
        self._settings = settings
        self._sessions: Recent[_Memory] = Recent(MAX_SESSIONS)
        self._answers: Recent[list[Event]] = Recent(MAX_REPEATS)

    def events(self, note: Note) -> list[Event]:
        """The note's events. A note that is sent again gets the same ones."""
        if note.id not in self._answers:
            self._answers.keep(note.id, list(self._read(self._recall(note), note)))
        return self._answers[note.id]

    def _recall(self, note: Note) -> _Memory:
        fleet, agent = note.fleet or self._settings.fleet, note.agent or AGENT
        session = Session(note.session, fleet, agent, note.issue, is_yes(note.unattended))
        memory = self._sessions.get(note.session) or _Memory(session)
        if not (note.logged and memory.hooked) and memory.session != session:
            memory = _Memory(session)
        memory.hooked |= not note.logged
        if note.entrypoint:
            memory.attended = note.entrypoint in _INTERACTIVE and not memory.session.unattended
        memory.title = (
            note.title or memory.title or (note.folder and f"Claude Code in {note.folder}")
        )
        return self._sessions.keep(note.session, memory)

    def _read(self, memory: _Memory, note: Note) -> Iterator[Event]:
        if note.logged and memory.hooked:
            yield from _spend_only(memory, note)
        elif note.event == "UserPromptSubmit":
            yield from _prompt(memory, note)
        elif note.event in _SIGNS:
            yield from _sign(memory, note)
        elif note.event == "Stop" and note.delegating:
            memory.asks = {_TURN_OVER}
            yield from _wait(memory, note)
        elif note.event == "Stop":
            said = note.message if self._settings.messages else None
            messages = (Message(role="assistant", text=said),) if said else ()
            yield from _end(memory, note, Ending("succeeded", messages=messages))
        elif note.event == "StopFailure":
            yield from _end(memory, note, Ending("failed", note.kind, note.error))
        elif note.event == "SessionEnd":
            yield from _leave(memory, note)
        elif _calls_user(note) and memory.ended_prompt != (note.prompt or ""):
            yield from _wait(memory, note)


def _calls_user(note: Note) -> bool:
    needs_user = note.kind in _NEEDS_USER or str(note.kind).endswith("_dialog")
    return note.event == "Notification" and needs_user


def _prompt(memory: _Memory, note: Note) -> Iterator[Event]:
    session, run = memory.session, note.prompt or note.id
    if memory.run and memory.run != run:
        cut_short = memory.hooked and _TURN_OVER not in memory.asks
        ending = Ending("cancelled" if cut_short else "succeeded")
        yield from session.finished(note.at - 2 * INSTANT, memory.run, ending, memory.title)
    elif run == memory.ended_prompt:
        run = note.id
    memory.run, memory.ended_prompt, memory.asks, memory.waiting = run, None, set(), False
    source: Literal["timer", "human"] = "timer" if note.automatic else "human"
    yield from session.prompted(note.id, note.at, run, source, memory.title)
    if memory.attended and not note.automatic:
        # A long talk that edits nothing is not a runaway.
        yield from session.delivered(note.id, note.at, "conversation", None)
    if memory.attended or note.logged:
        # The start is on another topic, and if it is late may be read after the wait.
        yield from session.alive(note.id, note.at, run)
        yield from _wait(memory, note)


def _sign(memory: _Memory, note: Note) -> Iterator[Event]:
    session = memory.session
    if memory.run is None:
        # Work under a prompt whose turn has ended is a new run: a Stop hook sent the agent on.
        goes_on = memory.ended_prompt is not None and note.prompt in (None, memory.ended_prompt)
        memory.run = note.id if goes_on else note.prompt or note.id
        memory.ended_prompt = None
        if goes_on and note.subagent:
            memory.asks.add(_TURN_OVER)
    moment = (note.call or note.id, note.at, memory.run)
    if note.event in _CALLS:
        hashes = (note.input_hash, note.output_hash)
        call = Call(note.tool or "tool", *hashes, note.failed, note.delivered, note.delivered_hash)
        yield from session.called(*moment, call)
    else:
        yield from session.alive(note.id, note.at, memory.run)
        yield from session.spent(*moment, note.tokens, note.cost_usd)

    ask = (note.subagent or "", note.tool or "?")
    if note.event == "PermissionRequest" or (
        note.event == "PreToolUse" and note.tool in _ASKING_TOOLS
    ):
        if len(memory.asks) < 64:
            memory.asks.add(ask)
    elif note.event in (*_CALLS, "PermissionDenied"):
        memory.asks.discard(ask)
    if memory.asks or memory.attended or note.logged or note.interrupted:
        yield from _wait(memory, note)
    elif memory.waiting:
        memory.waiting = False
        yield from session.resumed(note.id, note.at)


def _spend_only(memory: _Memory, note: Note) -> Iterator[Event]:
    """Hooks tell all that log events do, and better, except for what was spent."""
    run = note.prompt or memory.run or note.session
    if spent := memory.session.spent(note.id, note.at, run, note.tokens, note.cost_usd):
        yield from spent
        if memory.run and memory.waiting:
            yield from _wait(memory, note)


def _wait(memory: _Memory, note: Note) -> list[Event]:
    memory.waiting = True
    return memory.session.waits(note.id, note.at)


def _end(memory: _Memory, note: Note, ending: Ending) -> list[Event]:
    repeated = memory.run is None and memory.ended_prompt == (note.prompt or "")
    run = memory.run or note.prompt or note.id
    memory.run, memory.ended_prompt, memory.asks = None, note.prompt or "", set()
    memory.waiting = True
    return [] if repeated else memory.session.finished(note.at, run, ending, memory.title)


def _leave(memory: _Memory, note: Note) -> Iterator[Event]:
    """A script's session is left open, so that its failure, or its giving up, reaches a person."""
    session, by_person = memory.session, note.kind in _LEFT
    unseen = session.unattended and not by_person
    if memory.run:
        cut_short = Ending("failed", "session_ended", "The session ended in the middle of a turn.")
        yield from _end(memory, note, cut_short if unseen else Ending("cancelled"))
    elif memory.ended_prompt is None and note.prompt and not unseen:
        yield from _wait(memory, note)
    if not unseen:
        yield from session.closed(note.id, note.at, "human" if by_person else "system")
