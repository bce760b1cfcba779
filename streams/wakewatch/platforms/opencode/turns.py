"""From a session's new messages to steps. A turn is a run, and so is a subagent's.

Nothing here does I/O. A `Cursor` is all that is remembered of a session, and is changed in place.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, Field

from wakewatch.platforms import steps
from wakewatch.platforms.digests import clipped, digest
from wakewatch.platforms.opencode.records import Mark, MessageInfo, SessionMessage, ToolState
from wakewatch.platforms.prices import LIST_PRICES, Prices
from wakewatch.platforms.sessions import INSTANT, Call, Ending, Session, error_code, name
from wakewatch.platforms.tracker import Tracker
from wakewatch.settings.base import DAY
from wakewatch_schemas import Event, Message

PULSE_EVERY = 30.0
MESSAGES_KEPT = 3

_MORE_TO_DO = (None, "tool-calls")


class Cursor(BaseModel):
    """How far a session has been published. It is stored, so a field is never renamed or reused."""

    v: Literal[1] = 1
    directory: str
    root: str
    """The session that it works for: itself, or for a subagent its outermost parent."""
    issue: str | None = None
    agent: str | None = None
    title: str | None = None
    updated: float = 0
    after: Mark | None = None
    """The last message that was read to its end."""
    calls: list[str] = Field(default_factory=list)
    """The calls already published from the message after it."""
    shape: str | None = None
    """A hash of that unfinished message, which changes while the model or a tool writes."""
    run: str | None = None
    """The latest turn, which is the id of its prompt."""
    open: bool = False
    waiting: bool = False
    last: float = 0
    """The time of the turn's latest event."""
    ending: Ending = Ending("cancelled")
    """How the turn will have ended if nothing follows."""
    said: list[Message] = Field(default_factory=list)
    helpers: dict[str, str] = Field(default_factory=dict)
    """The run of each of its subagents that is at work, by the subagent's session."""
    facts: list[str] = Field(default_factory=list)


class Turn:
    """One look at a session and its subagents. `root` is the session's own cursor."""

    def __init__(
        self,
        session: Session,
        root: Cursor,
        now: float,
        with_messages: bool,
        prices: Prices = LIST_PRICES,
    ) -> None:
        self._prices = prices
        self._session = session
        self._root = root
        self._now = now
        self._with_messages = with_messages
        self._helper: str | None = None
        self.stirred = False
        """Whether anything has changed since the last look."""

    def read(
        self,
        cursor: Cursor,
        messages: list[SessionMessage],
        session: str | None = None,
        parent: str | None = None,
    ) -> Iterator[Event]:
        """The events of the messages that follow the cursor, which is that session's."""
        self._helper = None if cursor is self._root else session
        replies = [it.info.id for it in messages if it.info.role == "assistant"]
        for message in messages:
            if message.info.role == "assistant":
                yield from self._calls(cursor, message)
                # One that a later step has passed was cut off, and will never be completed.
                if message.info.time.completed is None and message.info.id == replies[-1]:
                    yield from self._pulse(cursor, message)
                    break
                yield from self._step(cursor, message)
            elif not message.parts and message is messages[-1]:
                break  # its parts are still being stored
            elif cursor is self._root and (message.is_prompt or not cursor.open):
                yield from self._prompt(message)
            elif self._helper and message.is_prompt and self._root.open:
                info = message.info
                yield from self._track(steps.Prompted(info.id, info.time.created, by=parent))
            cursor.after, cursor.calls, cursor.shape = message.info.mark, [], None
            self.stirred = True
        self._helper = None

    def settle(self, busy: bool, asking: bool) -> Iterator[Event]:
        """What the server's status adds. It was read before the messages.

        A turn is over only once an idle session shows nothing new, since the two readings are not
        one snapshot. An idle session with an unfinished message was cut off, or is being run by
        another OpenCode process that shares the database: its silence says nothing, for a day.
        """
        root, session = self._root, self._session
        if not (root.open and root.run):
            return
        unfinished = root.shape is not None and self._now < root.last + DAY
        if not (busy or self.stirred or unfinished):
            yield from self._finish(root.last)
        elif asking or (unfinished and not busy and not session.unattended):
            if self.stirred or not root.waiting:
                yield from self.wait()
        elif root.waiting:
            yield from self._track(steps.Alive(*self._moment()), steps.Silence(*self._moment()))

    def wait(self) -> list[Event]:
        """Declare that the open turn's silence is no hang."""
        return self._track(steps.Silence(*self._moment(), unsure=True))

    def close(self) -> Iterator[Event]:
        """The user has archived or deleted the session."""
        if self._root.open and self._root.run:
            yield from self._finish(self._moment()[1])
        if self._root.run:
            yield from self._track(steps.Left(self._root.run, self._moment()[1], "human"))

    def _track(self, *taken: steps.Step) -> list[Event]:
        """The steps' events. The cursor is the tracker's stored form."""
        root = self._root
        run = root.run if root.open else None
        tracker = Tracker(
            self._session, root.title, run=run, waiting=root.waiting, prices=self._prices
        )
        tracker.facts = set(root.facts)
        tracker.helpers = root.helpers
        for step in taken:
            step.helper = self._helper
        is_over = not self._helper and isinstance(taken[0], steps.Ended)
        events = (tracker.end_helpers(taken[0].at) if is_over else []) + tracker.read(taken)
        root.facts = sorted(tracker.facts)
        if root.open or tracker.run != root.run:  # a straggler does not reopen its turn
            root.run, root.open = tracker.run or root.run, tracker.run is not None
        root.waiting = root.open and tracker.waiting
        return events

    def _moment(self) -> tuple[str, float]:
        at = self._at(self._now)
        return str(at), at

    def _at(self, time: float) -> float:
        self._root.last = max(self._root.last, time)
        return self._root.last

    def _prompt(self, message: SessionMessage) -> Iterator[Event]:
        """A prompt that was typed during a step takes effect after it."""
        root, run = self._root, message.info.id
        if root.open and root.run:
            yield from self._finish(root.last)
        at = self._at(max(message.info.time.created, root.last + 2 * INSTANT))
        root.ending = Ending("cancelled")
        source: Literal["human", "timer"] = "human" if message.is_prompt else "timer"
        yield from self._track(steps.Prompted(run, at, source))

    def _calls(self, cursor: Cursor, message: SessionMessage) -> Iterator[Event]:
        ended = [
            (part.state.time.end, part.id, _call(part.tool, part.state))
            for part in message.parts
            if part.state and part.state.time.end and part.id not in cursor.calls
        ]
        for at, part_id, call in sorted(ended):
            cursor.calls.append(part_id)
            self._at(at)
            yield from self._track(steps.Called(part_id, at, call, turn=self._turn(message)))

    def _pulse(self, cursor: Cursor, message: SessionMessage) -> Iterator[Event]:
        shape = digest(message.model_dump())
        if shape != cursor.shape:
            at = self._now if cursor.shape else message.info.time.created
            cursor.shape, self.stirred = shape, True
            if at >= self._root.last + PULSE_EVERY:
                yield from self._track(
                    steps.Alive(shape, self._at(at), True, turn=self._turn(message))
                )

    def _step(self, cursor: Cursor, message: SessionMessage) -> Iterator[Event]:
        info = message.info
        at = info.time.completed or info.time.created
        self._at(at)
        turn = self._turn(message)
        spent = self._track(steps.Spent(info.id, at, info.spend, turn=turn))
        yield from spent or self._track(steps.Alive(info.id, at, turn=turn))
        if self._helper and (info.error or info.finish not in _MORE_TO_DO) and not info.summary:
            yield from self._track(steps.Ended(info.id, at, _ending(info)))
        if cursor is self._root and (info.error or info.summary is not True):
            cursor.ending = _ending(info)
            if self._with_messages and (text := clipped(message.text)):
                said = Message(role="assistant", text=text)
                cursor.said = [*cursor.said, said][-MESSAGES_KEPT:]

    def _turn(self, message: SessionMessage) -> str:
        """A step whose prompt lies further back than we read begins the run that we know of."""
        if self._root.run is None:
            self._root.run, self._root.open = message.info.id, True
        return self._root.run

    def _finish(self, at: float) -> list[Event]:
        root = self._root
        ending, root.said = replace(root.ending, messages=tuple(root.said)), []
        return self._track(steps.Ended(str(at), at, ending))


def _call(tool: str, state: ToolState) -> Call:
    """A shell command that exits badly is `completed` to OpenCode."""
    failed = state.status == "error" or state.metadata.get("exit") not in (0, None)
    result = state.error if state.status == "error" else state.output
    return steps.call_of(name(tool) or "tool", state.input, result, failed)


def _ending(info: MessageInfo) -> Ending:
    """A turn that stops with more to do was stopped by its user, as by refusing a permission."""
    if info.error is None:
        return Ending("cancelled" if info.finish in _MORE_TO_DO else "succeeded")
    if info.error.name == "MessageAbortedError":
        return Ending("cancelled")
    status = 401 if info.error.name == "ProviderAuthError" else info.error.data.get("statusCode")
    code = error_code(status) or name(info.error.name)
    return Ending("failed", code, clipped(info.error.data.get("message"), 1000))
