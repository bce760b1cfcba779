"""A policy's rules, bound to the settings in force for one fleet and agent."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from zlib import crc32

import msgspec

from wakewatch.health import plugged
from wakewatch.health.findings import IDLE, Finding, Shortfall
from wakewatch.health.issue import Issue, Pending
from wakewatch.health.moment import NEVER, Moment
from wakewatch.health.policy import policy_of, working
from wakewatch.health.registry import Registry
from wakewatch.health.rule import Rule, Sign, never
from wakewatch.health.unwatched import put_off
from wakewatch.settings.rules import Rules
from wakewatch_schemas import Event

_Ask = Callable[[Issue, Any, Moment], Finding | Shortfall | None]


class Answers(msgspec.Struct, gc=False):
    """What the rules say of an issue."""

    findings: list[Finding]
    """Every one that holds, in order. There is at least one."""
    limits: list[Finding]
    """The backstops that escalate."""
    pending: list[Pending]
    unasked: list[str] = []
    """The plugins' rules that escalated, and that have had no chance to say otherwise."""


class Checks:
    """Made once for each set of rules, so that a rule that is switched off costs nothing."""

    def __init__(self, rules: Rules, registry: Registry) -> None:
        self.rules = rules
        self.registry = registry
        self.policy = policy_of(rules)
        self._asked: list[tuple[_Ask, Any, Rule | None]] = []
        self.stirred: dict[str, list[tuple[Callable[[Issue, Any], object], Any]]] = {
            kind: [] for kind in Sign.LIFE.value
        }
        """For each type of telemetry, the tests of whether it calls for a new judgement."""
        self.following: dict[str, list[Rule]] = {}
        """For each type of event, the rules that fold it into their state."""
        for check in self.policy.checks:
            for rule in registry.plugged if check is working else ():
                self._bind(rule, partial(plugged.ask, rule), _always)
            if isinstance(check, Rule):
                self._bind(check, check.check, check.stirred or _always)
            else:
                self._asked.append((check, rules, None))
        self._if_live = {
            live: [it for it in self._asked if it[2] is None or it[2].live in (None, live)]
            for live in (False, True)
        }
        self._at_rest = {rule.name for rule, _ in self.active if rule.live is False}
        added = [
            (it.name, it.version, table) for it, table in self.active if it in registry.plugged
        ]
        self._plugins = crc32(repr(added).encode(), registry.checksum)

    @property
    def active(self) -> list[tuple[Rule, Any]]:
        """The rules that are switched on, each with its settings."""
        return [(rule, settings) for _, settings, rule in self._asked if rule]

    def ask(self, issue: Issue, moment: Moment) -> Answers:
        """Ask each rule in turn."""
        answers = Answers([], [], [])
        if bases := issue.bases:
            issue.bases = {}
        for ask, settings, rule in self._if_live[bool(issue.runs)]:
            found = ask(issue, settings, moment)
            if found is None:
                continue
            if moment.unwatched and rule and rule.quiet and isinstance(found, Finding):
                found = _in_watched_time(found, ask, issue, settings, moment)
                if not found:
                    continue
            if isinstance(found, Shortfall):
                if rule and 0 < found.have < found.need:
                    reason = (
                        f"{found.have:,} of the {found.need:,} {found.of} that {rule.name} needs"
                    )
                    answers.pending.append(Pending(rule.name, reason))
                continue
            if rule:
                _apply_settings(found, rule, settings)
                if not found.severity:
                    reason = f"{rule.name}: {found.why_not}"
                    answers.pending.append(Pending(rule.name, reason, found.due))
                elif rule in self.registry.plugged:
                    plugged.date(found, rule, issue, bases.get(rule.name), moment.now)
            if not (rule and rule.backstop):
                answers.findings.append(found)
            elif found.severity:
                answers.limits.append(found)
        answers.findings = answers.findings or [IDLE]
        for name, basis in bases.items():
            if self.registry.cannot_ask(issue, name) or (issue.runs and name in self._at_rest):
                issue.bases[name] = basis
                answers.unasked.append(name)
        if issue.set_aside:
            issue.plugins = self._plugins
        return answers

    def follow(
        self, issue: Issue, event: Event, at: float, as_read: Mapping[str, Event] = {}
    ) -> None:
        """Fold the event into the state of each rule that follows its type."""
        for rule in self.following.get(event.type, ()):
            plugged.fold(rule, issue, as_read.get(rule.name, event), at)

    def start_afresh(self, issue: Issue, through: float) -> None:
        """Clear the state of each rule that counts from the last fresh start."""
        for rule in self.registry.plugged:
            if rule.fresh_start:
                plugged.start_afresh(rule, issue, through)

    def take_over(self, issue: Issue) -> None:
        """Ready an issue that was judged under other settings, which may have forgiven less."""
        if issue.plugins != self._plugins:
            issue.set_aside = {}
        if self.policy.forgives:
            before = math.nextafter(issue.fresh_at, NEVER)
            issue.counts.drop(before)
            self.start_afresh(issue, before)

    def _bind(self, rule: Rule, ask: _Ask, stirred: Callable[[Issue, Any], object]) -> None:
        settings: Any = getattr(self.rules, rule.name, None) or rule.settings()
        if not settings.enabled:
            return
        self._asked.append((ask, settings, rule))
        for kind in rule.folds:
            self.following.setdefault(kind, []).append(rule)
        needed = {*rule.folds, *(kind for sign in rule.needs for kind in sign.value)}
        for kind in needed.intersection(self.stirred) if stirred is not never else ():
            self.stirred[kind].append((stirred, settings))


def _in_watched_time(
    found: Finding, ask: _Ask, issue: Issue, settings: Any, moment: Moment
) -> Finding | Shortfall | None:
    """A quiet finding's basis is when the silence began. Ask again, in watched time."""
    since = found.basis if found.basis > NEVER else issue.last_event
    again = ask(issue, settings, moment.counting_from(since))
    if isinstance(again, Finding) and again.due:
        again.due = put_off(moment.unwatched, since, again.due)
    return again


def _always(issue: Issue, settings: object) -> bool:
    return True


def _apply_settings(finding: Finding, rule: Rule, settings: Any) -> None:
    """The user's severity and action win, except that they do not hurry a rule that is unsure."""
    finding.cause = finding.cause or rule.name
    finding.action = settings.action or finding.action
    if settings.severity == "none":
        finding.severity, finding.due, finding.why_not = None, None, 'its severity is "none"'
        finding.nudge = None
    elif settings.severity and not finding.why_not:
        finding.severity, finding.high_basis = settings.severity, finding.basis
    elif not (finding.severity or finding.why_not):
        finding.why_not = "it only labels, unless its settings give it a severity"
