"""One judgement of one issue: its state, its incident, and what the fleet stage must be told."""

from collections.abc import Sequence
from hashlib import blake2b

import msgspec

from wakewatch.health.checks import Answers, Checks
from wakewatch.health.findings import UNTRACKED, Finding
from wakewatch.health.incidents import review_incident
from wakewatch.health.issue import Issue, Pending, as_evidence
from wakewatch.health.moment import Moment, as_datetime, derived_id
from wakewatch.health.registry import Registry
from wakewatch.health.settling import settled, withdraw
from wakewatch.health.signals import LiveRun, Report, Signal, Spend, Standing, Trouble, Waste
from wakewatch.health.unwatched import Span
from wakewatch.settings.base import spell_duration
from wakewatch.settings.rules import Rules
from wakewatch_schemas import HealthChanged

_FORGOTTEN = Finding("untracked", reason="Nothing has been heard of the issue for a long time.")
_PROBLEMS = ("zombie", "stalled")
_encode = msgspec.msgpack.Encoder().encode


class Review(msgspec.Struct, gc=False):
    """What a judgement has to say."""

    change: HealthChanged | None
    signals: list[Signal]
    forget: bool


def review(
    issue: Issue,
    key: bytes,
    checks: Checks,
    now: float,
    event_id: str | None,
    unwatched: Sequence[Span] = (),
) -> Review:
    """Judge the issue, after an event or at its timer, and set when it is next due."""
    rules = checks.rules
    moment = Moment(now, rules, unwatched)
    if issue.runs:
        _let_go(issue, rules, moment)
    issue.counts.drop(now - checks.policy.window(rules))
    issue.meter.age(now, rules)
    answers = checks.ask(issue, moment)
    findings = answers.findings
    review_incident(issue, answers, checks.registry, moment)
    issue.pending = _pending(issue, answers.pending, rules)

    forget = moment.passed(_forget_at(issue, rules))
    if forget and issue.incident:
        issue.incident, issue.resolution = None, "expired"
    shown = UNTRACKED if not issue.tracked else _FORGOTTEN if forget else findings[0]
    change = _change(issue, shown, now, event_id) if _is_news(issue, shown, rules, moment) else None
    standing = Standing(left="expired") if forget else _standing(issue, findings, checks.registry)
    if standing.runs:
        standing.wastes = _wastes(standing, answers)
    signals: list[Signal] = [
        *_report(issue, key, standing, now),
        *_spend(issue, key, rules, moment),
    ]
    issue.due = moment.next
    return Review(change, signals, forget)


def _let_go(issue: Issue, rules: Rules, moment: Moment) -> None:
    """A quiet run is not hung if it was paused, or if the issue is out of the agent's hands.

    It just stops being live. Should it show life again, that starts it anew.
    """
    silence = min(rules.silent_run.label_after, rules.silent_run.escalate_after)
    for run in [run for run in issue.runs if run.paused or not issue.tracked]:
        if moment.passed(run.last_sign + (silence if run.paused else rules.backstop_quiet)):
            issue.runs.remove(run)
            issue.let_go = max(issue.let_go, run.last_at)
            issue.asked |= run.excused and run.paused


def _pending(issue: Issue, of_rules: list[Pending], rules: Rules) -> list[Pending]:
    """Why the issue is not escalated, unless it is or nothing is wrong."""
    if not issue.tracked or (issue.incident and issue.incident.charge):
        return []
    if (since := issue.settling.get("charge")) is not None:
        reason = f"the trouble has not yet held for {spell_duration(rules.settle)}"
        return [Pending("settle", reason, since + rules.settle)]
    for name, error in issue.set_aside.items():
        of_rules.append(Pending(name, f"{name} is set aside, since it raised {error}"))
    return of_rules


def _forget_at(issue: Issue, rules: Rules) -> float:
    spend_counts = issue.meter.last_spend + rules.over_budget.window
    if not issue.tracked:
        return max(issue.last_event + rules.forget_closed_after, spend_counts)
    due = issue.wait.until if issue.wait and issue.wait.until else issue.last_event
    return max(max(issue.last_event, due) + rules.forget_open_after, spend_counts)


def _is_news(issue: Issue, finding: Finding, rules: Rules, moment: Moment) -> bool:
    """Good news is told at once. Bad news, and a new cause for it, must settle."""
    differs = (finding.state, finding.cause) != (issue.state, issue.cause)
    claim = None
    if differs and finding.state in _PROBLEMS:
        claim = "cause" if finding.state == issue.state else finding.state
    if issue.settling:
        withdraw(issue, *(other for other in (*_PROBLEMS, "cause") if other != claim))
    if not differs:
        issue.reason = finding.reason
    return settled(issue, claim, rules, moment) if claim else differs


def _change(issue: Issue, finding: Finding, now: float, event_id: str | None) -> HealthChanged:
    previous = issue.state
    if finding.state != previous:
        issue.state_since = now
    issue.state, issue.cause, issue.reason = finding.state, finding.cause, finding.reason
    return HealthChanged(
        id=derived_id(issue.fleet, issue.issue_id, "health.changed", now, event_id),
        time=as_datetime(now),
        fleet=issue.fleet,
        issue_id=issue.issue_id,
        agent_id=issue.agent_id,
        state=finding.state,
        previous=previous,
        cause=finding.cause,
        evidence=as_evidence(issue.counted()),
        reason=finding.reason,
    )


def _standing(issue: Issue, findings: list[Finding], registry: Registry) -> Standing:
    standing = Standing(
        agent_id=issue.agent_id, fresh_at=issue.fresh_at, fresh_by=issue.fresh_by, last=issue.last
    )
    if issue.set_aside:
        standing.set_aside = dict(issue.set_aside)
    if issue.links:
        standing.links, standing.delivered = issue.links, issue.last_progress is not None
    if started := issue.started:
        standing.running_since = min(run.running_since for run in started)
        started.sort(key=lambda run: (run.depth, -run.running_since))
        standing.runs = [LiveRun(run.id, run.host, run.pid) for run in started]
    if incident := issue.incident:
        standing.incident_id = incident.id
        standing.charge, standing.backstop = incident.charge, incident.limit
    if not issue.tracked:
        standing.left = "closed" if issue.status == "closed" else "handed_off"
        return standing
    standing.settling = "charge" in issue.settling
    standing.parked = issue.wait is not None and issue.wait.until is not None
    if (tool := issue.news.failing) and tool.times > 1:
        standing.failing_tool = tool
    if issue.links and issue.links.blocked_by and not standing.parked:
        moving = issue.wanted_since is not None or any(not run.paused for run in issue.runs)
        standing.waiting = not moving
    for finding in findings:
        kind = finding.cause and registry.traits(finding.cause).trouble
        if kind in ("never_started", "unmoved") and finding.due and not standing.allowed:
            standing.allowed = round(finding.due - finding.basis)
        if kind == "silent":
            standing.silent_since = finding.basis
        elif kind == "unmoved":
            standing.unmoved_since = finding.basis
        elif kind and standing.trouble is None:
            standing.trouble = Trouble(kind, finding.basis)
    if (last := issue.last) and (last.blocked_reason or last.stale_plan):
        standing.trouble = Trouble("blocked", last.at)
    elif last and last.lost_race and not (issue.runs or issue.wait or issue.wanted_since):
        standing.trouble = Trouble("race", last.at)
    return standing


def _wastes(standing: Standing, answers: Answers) -> list[Waste]:
    """A finding that names no run is about the leading one."""
    lead = standing.runs[0].id
    return [
        Waste(it.cause or "", run_id, it.reason or "", it.severity, it.nudge, it.last, it.at_once)
        for it in (*answers.findings, *answers.limits)
        if (it.severity or it.nudge) and standing.run(run_id := it.run_id or lead)
    ]


def _report(issue: Issue, key: bytes, standing: Standing, now: float) -> list[Report]:
    troubled = standing.incident_id or standing.trouble or standing.settling or standing.wastes
    matters = standing.last or standing.running_since or standing.links or standing.unmoved_since
    if not (
        issue.reported or troubled or matters or standing.set_aside or standing.left == "closed"
    ):
        return []
    fingerprint = blake2b(_encode(standing), digest_size=8).digest()
    if fingerprint == issue.reported:
        return []
    issue.reported = fingerprint
    issue.signals += 1
    resolution, issue.resolution = issue.resolution, None
    cut_short = issue.last and (issue.last.failure or issue.last.status == "cancelled")
    spending = standing.runs and issue.counts.cost_usd
    evidence = issue.counted() if troubled or cut_short or spending else None
    report = Report(
        now, key, issue.signals, issue.fleet, issue.issue_id, standing, issue.labels, evidence
    )
    report.resolution, report.heard = resolution, issue.last_event
    report.first_seen = issue.first_seen
    return [report]


def _spend(issue: Issue, key: bytes, rules: Rules, moment: Moment) -> list[Spend]:
    """Spend is summed for as long as a problem takes to settle, and then reported."""
    spent = issue.unreported
    if spent is None or not moment.passed(spent.since + rules.settle):
        return []
    issue.unreported = None
    issue.signals += 1
    sender = (moment.now, key, issue.signals, issue.fleet, issue.issue_id)
    return [Spend(*sender, issue.agent_id, issue.labels.agent_name, spent.tokens, spent.cost_usd)]
