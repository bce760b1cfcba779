"""The issue stage: one partition's events and timers in, health changes and signals out."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any, cast

import msgspec

from wakewatch.core import storage
from wakewatch.core.packed import Packed
from wakewatch.core.rulebook import Rulebook
from wakewatch.core.storage import Changes
from wakewatch.core.table import IssueTable
from wakewatch.core.timers import Timers
from wakewatch.health import endings, heard, issue_events, plugged, run_events, unwatched
from wakewatch.health.checks import Checks
from wakewatch.health.issue import Issue
from wakewatch.health.moment import NEVER, as_datetime
from wakewatch.health.recent import REMEMBERED, Recent
from wakewatch.health.review import review
from wakewatch.health.signals import Notice, Signal
from wakewatch.health.summary import summarise, unread_key
from wakewatch.health.unwatched import Span
from wakewatch.settings import Settings
from wakewatch.settings.base import DAY
from wakewatch.settings.rules import Rules
from wakewatch_schemas import events
from wakewatch_schemas.decoding import Rejected
from wakewatch_schemas.events import ClockTick, Event
from wakewatch_schemas.outputs import Output, State
from wakewatch_schemas.summaries import IssueSummary, summary_key

MAX_BEHIND = 7 * DAY
_SUMMARY_REFRESH = 60.0

_TELEMETRY: dict[str, Callable[[Issue, Any, float, float, Rules], bool]] = {
    "run.heartbeat": run_events.on_heartbeat,
    "run.tool_call": run_events.on_tool_call,
    "run.usage": run_events.on_usage,
}
"""By name and not by class, so that a lighter object with the same attributes may stand in."""
_FACTS: dict[str, Callable[[Issue, Any, float, float, Rules], None]] = {
    "agent.wakeup": issue_events.on_wakeup,
    "issue.progress": issue_events.on_progress,
    "issue.updated": issue_events.on_update,
    "run.queued": run_events.on_queued,
    "run.started": run_events.on_started,
}


class _Heading(msgspec.Struct, gc=False):
    """The little of a record that is needed while it is quiet."""

    state: State | None = None
    due: float = math.inf
    settings: int = 0


_HEADING = msgspec.msgpack.Decoder(_Heading)


class IssueStage:
    """The same records and the same calls give the same results, wherever they were saved."""

    def __init__(self, settings: Settings, clock: float = NEVER) -> None:
        self.clock = clock
        self.census: Counter[str] = Counter()
        """Issues by state."""
        self.unwatched: list[Span] = []
        """When nothing could be heard. A span is added before the clock enters it."""
        self._triage = settings.triage
        self._rules = Rulebook(settings)
        self._fingerprint = storage.fingerprint(settings)
        self._table = IssueTable()
        self.timers = Timers()
        self._outputs: list[Output] = []
        self._signals: list[Signal] = []
        self._to_summarise: dict[bytes, Issue] = {}
        self._unread: dict[bytes, bytes] = {}
        self._parted_at: float | None = None
        """The time from which each issue goes its own way, during `issue_by_issue`."""

    @property
    def next_due(self) -> float:
        """No timer is due before this."""
        return self.timers.next

    @property
    def watermark(self) -> float:
        """No signal with an earlier time will follow."""
        return self.clock

    def restore(self, key: bytes, stored: bytes) -> None:
        """Take in a stored record. One that other settings judged is due for another look."""
        self._index(key, stored)
        self._table.stored[key] = stored

    def adopt(self, records: Packed) -> Iterator[None]:
        """As `restore` of each record, into a new stage and with no copy. Yields after each."""
        self._table.stored = records
        for key in records:
            self._index(key, records[key])
            yield

    def advance(self, to: float) -> None:
        """Move the clock on, judging each issue whose timer is due at its own due time."""
        while timer := self.timers.pop(to):
            self.fire(*timer)
        self.clock = max(self.clock, to)

    def fire(self, due: float, key: bytes) -> None:
        """Judge the issue whose timer has just been popped."""
        self.clock = max(self.clock, due)
        if issue := self._table.get(key):
            self._review(key, issue, self._checks_of(issue), None)

    def rewind(self, to: float) -> None:
        """Set back a clock that was wrong. Every issue is then due."""
        self.clock, self.unwatched = to, unwatched.before(self.unwatched, to)
        for key in self.timers:
            self.timers.set(key, to)

    def repeat(self, key: bytes, since: float) -> None:
        """Summarise the issue again, and report it again if it may have had news since then."""
        if issue := self._table.get(key):
            if issue.reported and (issue.incident or issue.summarised >= since):
                issue.reported = b"lost"
            self._review(key, issue, self._checks_of(issue), None)
            self._to_summarise[key] = issue

    @contextmanager
    def undoing(self, key: bytes) -> Iterator[None]:
        """If the block raises, undo what it did to that record. All before must have been taken."""
        stored, census = self._table.saved(key), self.census.copy()
        try:
            yield
        except Exception:
            self._table.drop(key)
            self.timers.set(key, math.inf)
            if stored:
                self.restore(key, stored)
            self.census, self._outputs, self._signals, self._to_summarise = census, [], [], {}
            raise

    @contextmanager
    def issue_by_issue(self, through: float) -> Iterator[None]:
        """In the block, events up to that time need be in order only within each issue.

        Issues know nothing of each other, so each ends up as it would have in the order of time.
        """
        began = self._parted_at = self.clock
        yield
        self.clock, self._parted_at = began, None
        self.advance(max(through, began))
        self._outputs.sort(key=attrgetter("time"))

    def apply(self, event: Event | ClockTick, at: float | None = None) -> None:
        """Judge one event. Raises `Rejected`, with nothing changed, if it cannot count.

        `at` is the event's time in epoch seconds, from a caller that has worked it out already.
        """
        if at is None:
            at = event.time.timestamp()
        kind = event.type
        if kind == "clock.tick":  # `isinstance` asks pydantic's metaclass, which is slow
            self.advance(math.nextafter(at, math.inf))  # what happened at that very time is past
            return
        seen: Any = event
        fold = _TELEMETRY.get(kind)
        as_read = None if fold else self.admit(seen)
        fleet, changed = seen.fleet, self._table.changed
        key = f"{len(fleet)}:{fleet}:{seen.issue_id}".encode()  # `key_of`, without the call
        if self.clock <= at < self.timers.next:
            self.clock = at
        else:
            self._meet(key, at)

        if fold is None:
            self._apply_fact(key, seen, at, as_read or {})
            return
        cached = changed.get(key)
        issue = cached or self._record(key, seen)
        if kind == "run.tool_call":
            signs, calls = heard.HASHED_CALLS, issue.seen_telemetry
            if not (calls.add(seen.id, at) if at > calls.horizon else _is_new(calls, seen.id, at)):
                return
        elif kind == "run.usage":
            signs = heard.ANY if seen.model or seen.estimated else heard.PLAIN_USAGE
            if not _is_new_usage(issue, seen, at):
                return
        else:  # a heartbeat only moves a time forward, so a repeat needs no remembering
            signs = heard.HEARTBEATS
        if cached is None:
            changed[key] = issue
        if issue.agent_id is None:
            issue.agent_id = seen.agent_id
        if at > issue.last_event:
            issue.last_event = at
        checks, now = self._rules.only or self._checks_of(issue), self.clock
        matters: object = fold(issue, seen, at, now, checks.rules)
        if issue.state is None and issue.due == math.inf:  # it has never been judged
            matters = True
        if checks.following:
            checks.follow(issue, seen, at)
        for stirred, settings in checks.stirred[kind]:
            matters = matters or stirred(issue, settings)
        is_first = issue.heard & signs != signs and heard.note(issue, seen)
        if matters:
            self._review(key, issue, checks, seen.id)
        elif is_first or (kind == "run.usage" and now >= issue.summarised + _SUMMARY_REFRESH):
            issue.summarised, self._to_summarise[key] = now, issue

    def admit(self, event: Event) -> dict[str, Event]:
        """Raises `Rejected` for a custom event that no rule can read. Gives it as each reads it."""
        custom = event.type.startswith(events.CUSTOM)
        return plugged.typed(self._rules.registry.plugged, event) if custom else {}

    def summary(self, key: bytes) -> IssueSummary | None:
        """The issue as it stands, if it is known."""
        issue = self._table.get(key)
        return IssueSummary.model_validate_json(summarise(issue, self.clock)) if issue else None

    def take_outputs(self) -> list[Output]:
        """The outputs since the last call."""
        outputs, self._outputs = self._outputs, []
        return outputs

    def take_signals(self) -> list[Signal]:
        """The signals since the last call."""
        signals, self._signals = self._signals, []
        return signals

    def take_changes(self, *, summaries: bool = True) -> Changes:
        """The records, and their summaries, that have changed since the last call."""
        changes = Changes(self._table.save(self.clock))
        for key, issue in self._to_summarise.items() if summaries else ():
            summary = summarise(issue, issue.summarised) if changes.records[key] else None
            changes.summaries[summary_key("issue", issue.fleet, issue.issue_id)] = summary
        changes.summaries |= self._unread if summaries else {}
        self._to_summarise, self._unread = {}, {}
        return changes

    def _index(self, key: bytes, stored: bytes) -> None:
        heading = storage.load(stored, _HEADING)
        if heading.state:
            self.census[heading.state] += 1
        stale = heading.settings != self._fingerprint and self.clock > NEVER
        self.timers.set(key, self.clock if stale else heading.due)

    def _meet(self, key: bytes, at: float) -> None:
        """Fire the timers that come before an event, or refuse one that is far too late."""
        if (began := self._parted_at) is None:
            self.advance(max(at, self.clock))
        else:
            now = at if at > began else began
            while (due := self.timers.take(key, now)) is not None:
                self.clock = began
                self.fire(due, key)
            self.clock = now
        if at < self.clock - MAX_BEHIND:
            clock = as_datetime(self.clock).isoformat(timespec="seconds")
            raise Rejected("too_late", f"over 7 days behind the clock, which is at {clock}")

    def _record(self, key: bytes, event: Event) -> Issue:
        issue = self._table.get(key)
        return issue or Issue(
            event.fleet, event.issue_id, first_seen=self.clock, settings=self._fingerprint
        )

    def _apply_fact(self, key: bytes, event: Event, at: float, as_read: dict[str, Event]) -> None:
        now = self.clock
        if type(event) is events.SourceUnread:
            self._unread[unread_key(event)] = event.to_json()
            return
        if event.type not in _FACTS and isinstance(event, events.FleetEvent):
            key += f":{event.id}".encode()
            self._signals.append(Notice(now, key, 0, event.fleet, event.to_json()))
            return
        issue = self._record(key, event)
        if not _is_new(issue.seen, event.id, at):
            return
        issue.last_event = now
        heard.note(issue, event)
        issue_events.follow_agent(issue, event, at)
        checks, fresh_at = self._checks_of(issue), issue.fresh_at
        rules, judged = checks.rules, None
        if event.type == "run.finished":
            judged = endings.on_finished(issue, cast(Any, event), at, now, rules, self._triage)
        elif type(event) is events.RunTriaged:
            judged = endings.on_triaged(issue, event, now, self._triage)
        elif not as_read:
            _FACTS[event.type](issue, event, at, now, rules)
        if (issue.states or issue.bases) and issue.fresh_at != fresh_at:
            checks.start_afresh(issue, issue.fresh_at)
        if checks.following:
            checks.follow(issue, event, at, as_read)
        if judged:
            self._outputs.append(judged)
        self._review(key, issue, self._checks_of(issue), event.id)

    def _review(self, key: bytes, issue: Issue, checks: Checks, event_id: str | None) -> None:
        new_settings, issue.settings = issue.settings != self._fingerprint, self._fingerprint
        if new_settings:
            checks.take_over(issue)
        if issue.incident and (event_id or new_settings):
            issue.incident.frozen = event_id is None
        pending = issue.pending
        result = review(issue, key, checks, self.clock, event_id, self.unwatched)
        if change := result.change:
            self._outputs.append(change)
            self.census[change.state] += 1
            if change.previous:
                self.census[change.previous] -= 1
        self._signals += result.signals
        if result.forget:
            self.census["untracked"] -= 1
        self._table.changed[key] = None if result.forget else issue
        self.timers.set(key, math.inf if result.forget else issue.due)
        if event_id or change or result.forget or issue.pending != pending:
            issue.summarised, self._to_summarise[key] = self.clock, issue

    def _checks_of(self, issue: Issue) -> Checks:
        return self._rules.checks(issue.fleet, issue.agent_id, issue.labels.agent_name)


def key_of(fleet: str, issue_id: str) -> bytes:
    """The key of an issue's record."""
    return f"{len(fleet)}:{fleet}:{issue_id}".encode()


def issue_id_of(key: bytes) -> str:
    """The issue id in a record's key, which is `length of fleet:fleet:issue id`."""
    length, _, rest = key.decode().partition(":")
    return rest[int(length) + 1 :]


def _is_new_usage(issue: Issue, event: Event, at: float) -> bool:
    """It is remembered apart, as it may be reported long after a run's many calls."""
    # Earlier releases kept it with the calls.
    known = at <= issue.seen_telemetry.newest and event.id in issue.seen_telemetry
    return not known and _is_new(issue.seen_usage, event.id, at)


def _is_new(seen: Recent, event_id: str, at: float) -> bool:
    if at <= seen.horizon and event_id not in seen:
        raise Rejected(
            "too_late",
            f"over {REMEMBERED} later events of this issue have been judged, "
            "so it cannot be told from a repeat",
        )
    return seen.add(event_id, at)
