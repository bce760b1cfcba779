"""Running a plugin's rule, so that nothing it does can stop the worker or spoil a record.

It gets a copy of the issue, and its state is stored apart. If it raises, or answers what makes no
sense, it is set aside for that issue until a plugin or its settings change. That is kept in the
issue's record, and not in the process, so that a replay and a restarted worker say the same.
"""

import math
from copy import copy
from dataclasses import asdict
from functools import cache
from typing import Any

import msgspec
from pydantic import ValidationError

from wakewatch.health.findings import Finding, Shortfall
from wakewatch.health.issue import Issue, clipped
from wakewatch.health.moment import NEVER, Moment
from wakewatch.health.policy import BUILT_IN
from wakewatch.health.rule import Rule
from wakewatch.health.signals import Counted
from wakewatch.settings.plugins import spell_error
from wakewatch_schemas import Event, Rejected, from_mapping
from wakewatch_schemas.decoding import explain
from wakewatch_schemas.events import CustomEvent
from wakewatch_schemas.fields import LATEST

MAX_STATE_BYTES = 2048
_SOONEST = 1.0
"""Seconds until a rule may be asked again, lest one that always wants a later look never rest."""
_OURS = {cause for it in BUILT_IN for cause in (it.name, *it.causes)}
_encode = msgspec.msgpack.Encoder().encode


class _Own(Moment):
    """A plugin's moment. It keeps the later looks that the rule wants, for `ask` to space out."""

    def __init__(self, given: Moment) -> None:
        super().__init__(given.now, given.rules)
        self._given = given

    def passed(self, time: float) -> bool:
        # What has passed by the clock may not have in watched time.
        return super().passed(time) and self._given.passed(float(time))


class _View(Issue):
    """A plugin's copy of the issue."""

    counts_matter: bool = False

    def counted(self) -> Counted:
        self.counts_matter = True
        return super().counted()


def ask(rule: Rule, issue: Issue, settings: Any, moment: Moment) -> Finding | Shortfall | None:
    """The rule's answer, checked."""
    if rule.name in issue.set_aside:
        return None
    own = _Own(moment)
    try:
        state = [_state(rule, issue)] if rule.state else []
        view = _view(issue)
        answer = _checked(rule, rule.check(view, settings, own, *state))
        ages = issue.counts.oldest + moment.rules.window if view.counts_matter else math.inf
        due = max(min(float(own.next), ages), moment.now + _SOONEST)
    except (Exception, SystemExit) as error:
        _set_aside(rule, issue, error)
        return None
    moment.passed(due)
    return answer


def date(finding: Finding, rule: Rule, issue: Issue, known: float | None, now: float) -> None:
    """Note what made the rule escalate. Unless it says otherwise, that is what it rests on."""
    if known is None:
        _, followed = issue.followed.get(rule.name, (now, now))
        known = issue.last_event if rule.quiet else followed
    issue.bases[rule.name] = known
    if finding.basis == NEVER:
        finding.basis = known
    if finding.high_basis == NEVER:
        finding.high_basis = finding.basis


def _view(issue: Issue) -> _View:
    """Its `status_since` is the earliest time at which it surely had its status."""
    view: _View = _decoder(_View).decode(_encode(issue))
    # A record of format 1 has no `first_seen`.
    known = (issue.status_at, issue.status_since, issue.first_seen, issue.last_event)
    view.status_since = next((it for it in known if it is not None and it > NEVER), NEVER)
    return view


def typed(rules: list[Rule], event: Event) -> dict[str, Event]:
    """A custom event as each rule's own model. Raises `Rejected` if none can read it."""
    models = {it.name: it.models.get(event.type) for it in rules if event.type in it.folds}
    if not models:
        raise Rejected("unknown_type", f"no plugin's rule reads {clipped(event.type, 80)!r}")
    try:
        return {
            name: (model or CustomEvent).model_validate(event.model_dump())
            for name, model in models.items()
        }
    except ValidationError as error:
        raise explain(error, skip=0) from None
    except (Exception, SystemExit) as error:
        raise Rejected("invalid_field", f"a plugin's model raised {spell_error(error)}") from None


def _own_copy(event: Event | msgspec.Struct) -> Any:
    """A plugin gets the model even where the worker has read a lighter stand-in."""
    if isinstance(event, Event):
        return copy(event)
    return from_mapping(msgspec.to_builtins(event))


def fold(rule: Rule, issue: Issue, event: Event, at: float) -> None:
    """Let the rule take the event into its state, unless a fresh start has forgiven it."""
    if rule.name in issue.set_aside or (rule.fresh_start and at < issue.fresh_at):
        return
    try:
        state = _state(rule, issue)
        for follow in rule.folds[event.type]:
            returned = follow(state, _own_copy(event))
            state = returned if type(returned) is rule.state else state
        stored = _encode(state)
        _decoder(rule.state).decode(stored)
        if len(stored) > MAX_STATE_BYTES:
            raise ValueError(f"its state is over the limit of {MAX_STATE_BYTES:,} bytes")
    except (Exception, SystemExit) as error:
        _set_aside(rule, issue, error)
    else:
        # A state that was stored without its times came after the last fresh start.
        stand_in = (issue.fresh_at if rule.name in issue.states else at, at)
        first, last = issue.followed.get(rule.name, stand_in)
        issue.followed[rule.name] = min(first, at), max(last, at)
        issue.states[rule.name] = stored


def start_afresh(rule: Rule, issue: Issue, through: float) -> None:
    """Clear the state, unless all that is in it came after that time.

    A state cannot be split, and clearing too much of it can only quieten an alarm.
    """
    first, _ = issue.followed.get(rule.name, (issue.fresh_at, NEVER))
    if first <= through:
        for of_rules in (issue.states, issue.followed, issue.bases):
            of_rules.pop(rule.name, None)


def _state(rule: Rule, issue: Issue) -> Any:
    """One that an earlier version stored, and that no longer fits the class, starts over."""
    assert rule.state
    try:
        return _decoder(rule.state).decode(issue.states[rule.name])
    except (KeyError, msgspec.ValidationError):
        return rule.state()


@cache
def _decoder(kind: type) -> "msgspec.msgpack.Decoder[Any]":
    return msgspec.msgpack.Decoder(kind)


def _checked(rule: Rule, answer: object) -> Finding | Shortfall | None:
    if answer is None or isinstance(answer, Shortfall):
        return answer and Shortfall(_number(answer[0]), _number(answer[1]), _text(answer[2]))
    if not isinstance(answer, Finding):
        raise TypeError(f"a rule returns a Finding, a Shortfall or None, not {type(answer)}")
    finding = msgspec.convert(asdict(answer), Finding)
    if finding.state not in ("zombie", "stalled"):
        raise ValueError('the state of a finding is "zombie" or "stalled"')
    if finding.cause not in (None, rule.name, *rule.causes):
        raise ValueError(f"{finding.cause!r} is not one of its causes; did you mean reason=?")
    if (cause := finding.cause or rule.name) in _OURS:
        raise ValueError(f"the cause {cause} is taken by one of wakewatch's own rules")
    times = (finding.basis, finding.high_basis, finding.due or 0.0, finding.last or 0.0)
    if not all(0 <= it < LATEST.timestamp() or it == -math.inf for it in times):
        raise ValueError("the times of a finding are in epoch seconds")
    finding.due = None if finding.due == -math.inf else finding.due
    finding.reason = _text(finding.reason or rule.wording or rule.name)
    finding.why_not = finding.why_not and _text(finding.why_not)
    finding.nudge = finding.nudge and _text(finding.nudge)
    finding.run_id = finding.run_id and _text(finding.run_id)
    return finding


def _number(given: float) -> float:
    rounded = round(float(given), 2)
    return int(rounded) if rounded == int(rounded) else rounded


def _text(text: object) -> str:
    return clipped(str(text)).encode(errors="replace").decode()


def _set_aside(rule: Rule, issue: Issue, error: BaseException) -> None:
    issue.set_aside[rule.name] = _text(spell_error(error))
