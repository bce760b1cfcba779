"""Codex's log events. Of its thousands of spans, one matters: that of a turn, which shows its end.

The events alone show none. After an answer of the model's with no tool call the turn may be over,
so a wait is declared. Everywhere else a silence of `codex exec` is a hang.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wakewatch.platforms import steps
from wakewatch.platforms.codex.tools import AGENT as CODEX
from wakewatch.platforms.codex.tools import outcome_of
from wakewatch.platforms.digests import clipped
from wakewatch.platforms.otel.records import (
    AGENT,
    FLEET,
    UNATTENDED,
    Attributes,
    LogRecord,
    Span,
    amount,
    structured,
)
from wakewatch.platforms.prices import Prices
from wakewatch.platforms.reported import Reported
from wakewatch.platforms.sessions import Ending, Recent, Session, error_code, is_yes, name, untimely
from wakewatch.platforms.steps import Spend, Step
from wakewatch.platforms.tracker import Tracker
from wakewatch.settings.ingest import IngestSettings
from wakewatch_schemas import Event, Rejected

MAX_SESSIONS = 5000
MAX_REPEATS = 10_000
TURN = "session_task.turn"

_REQUESTS = ("codex.api_request", "codex.websocket_request")
_READ = (*_REQUESTS, "codex.user_prompt", "codex.tool_decision", "codex.tool_result")
_TOKENS = ("input", "output", "cached", "cache_write")


def is_codex(record: Span | LogRecord) -> bool:
    """Whether Codex sent it. A user may rename the service, so that does not tell."""
    attributes = record.attributes
    return str(attributes.get("event.name") or attributes.get("target")).startswith(
        ("codex.", "codex_")
    )


@dataclass
class _Memory:
    tracker: Tracker
    provider: str | None = None
    has_called: bool = False
    """A tool has been started since the model was last asked."""
    failure: Ending | None = None
    """Of the last request."""
    prompted_at: float = 0.0
    ended: tuple[str, float] = ("", 0.0)
    """The last turn whose span has come, and when it ended."""


class CodexEvents:
    """Follows the latest conversations."""

    def __init__(self, settings: IngestSettings, prices: Prices, reported: Reported) -> None:
        self._reported = reported
        self._settings = settings
        self._prices = prices
        self._sessions: Recent[_Memory] = Recent(MAX_SESSIONS)
        self._turn_ends: Recent[float] = Recent(MAX_SESSIONS)
        self._answers: Recent[list[Event]] = Recent(MAX_REPEATS)

    def logs(self, records: Iterable[LogRecord], now: float) -> Iterator[Event | Rejected]:
        """The events of its log records. One that is sent again gets the same ones."""
        heard = set()
        for record in sorted(records, key=lambda it: it.time):
            attributes, event = record.attributes, record.attributes.get("event.name")
            conversation = name(attributes.get("conversation.id"))
            if not conversation:
                continue
            if event == "codex.conversation_starts":
                provider = name(attributes.get("provider_name"))
                self._recall(conversation, attributes).provider = provider
            elif event in _READ or "input_token_count" in attributes:
                key = f"{conversation} {event} {record.time} {name(attributes.get('call_id'))}"
                if rejection := untimely(record.time, now):
                    yield rejection
                    continue
                if key not in self._answers:
                    memory, report = (
                        self._recall(conversation, attributes),
                        self._reported.of(conversation),
                    )
                    report.logs = True
                    self._answers.keep(key, _read(memory, record, report.hooks))
                yield from self._answers[key]
                heard.add(conversation)
        for conversation in sorted(heard):
            yield from self._end(conversation)

    def spans(self, spans: Iterable[Span], now: float) -> Iterator[Event]:
        """The end of each turn. A short turn's span may come before its log events."""
        for span in spans:
            conversation = name(span.attributes.get("thread.id"))
            if span.name == TURN and conversation and not untimely(span.end, now):
                self._turn_ends.keep(conversation, span.end)
                repeat = self._answers.get(f"{conversation} {span.end}")
                yield from repeat or self._end(conversation)

    def _end(self, conversation: str) -> list[Event]:
        memory, at = self._sessions.get(conversation), self._turn_ends.get(conversation)
        if not (memory and at and memory.tracker.run) or at < memory.prompted_at:
            return []
        memory.ended = (memory.tracker.run, at)
        ended = steps.Ended(f"span {at}", at, memory.failure or Ending("succeeded"))
        return self._answers.keep(f"{conversation} {at}", memory.tracker.read([ended]))

    def _recall(self, conversation: str, attributes: Attributes) -> _Memory:
        is_exec = attributes.get("originator") == "codex_exec"
        session = Session(
            conversation,
            name(attributes.get(FLEET)) or self._settings.fleet,
            name(attributes.get(AGENT)) or CODEX,
            name(attributes.get(self._settings.issue_attribute)),
            is_yes(attributes.get(UNATTENDED, is_exec)),
        )
        tracker = Tracker(session, attended=not session.unattended, prices=self._prices)
        return self._sessions.keep(
            conversation, self._sessions.get(conversation) or _Memory(tracker)
        )


def _read(memory: _Memory, record: LogRecord, hooks: Tracker | None) -> list[Event]:
    tracker, (turn, ended_at) = memory.tracker, memory.ended
    taken = list(_steps(memory, record))
    if hooks:
        return hooks.read_spend(taken)
    if record.time > ended_at:
        return tracker.read(taken)
    late = Tracker(tracker.session, run=turn, prices=tracker.prices)  # logs and spans race
    return late.read(it for it in taken if isinstance(it, steps.Called | steps.Spent))


def _steps(memory: _Memory, record: LogRecord) -> Iterator[Step]:
    get, moment = record.attributes.get, (f"log {record.time}", record.time)
    may_be_over = False
    match get("event.name"):
        case "codex.user_prompt":
            yield steps.Prompted(*moment, "human", "failed" if memory.failure else "succeeded")
            memory.failure, memory.prompted_at = None, record.time
        case "codex.tool_decision":
            memory.has_called = True
        case "codex.tool_result":
            memory.has_called = True
            printed, failed = outcome_of(get("output"))
            failed |= str(get("success")).lower() == "false"
            tool, arguments = name(get("tool_name")) or "tool", structured(get("arguments"))
            call = steps.call_of(tool, arguments, printed, failed)
            yield steps.Called(name(get("call_id")) or moment[0], record.time, call)
        case event if event in _REQUESTS:
            memory.has_called, memory.failure = False, _failure(record.attributes)
        case _:
            given, output, read, written = (int(amount(get(f"{it}_token_count"))) for it in _TOKENS)
            model = (name(get("model")), memory.provider)
            yield steps.Spent(
                *moment, Spend.with_cache_inside(given, output, read, written, *model)
            )
            may_be_over = not memory.has_called
    yield steps.Alive(*moment)
    yield steps.Silence(*moment, unsure=may_be_over)


def _failure(attributes: Attributes) -> Ending | None:
    status = int(amount(attributes.get("http.response.status_code")))
    error = clipped(attributes.get("error.message"), 1000)
    if status < 400 and not error:
        return None
    return Ending("failed", error_code(status) if status >= 400 else "api_error", error)
