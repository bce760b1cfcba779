"""What wakes, progress and updates do to an issue's record.

Each function takes the event's own time, `at`, and the clock, `now`, which is later only when the
event is late.
"""

from msgspec.structs import replace

from wakewatch.health import tally
from wakewatch.health.fresh_start import start_afresh
from wakewatch.health.issue import MAX_BLOCKERS, MAX_LIST_BYTES, Issue, Wait, clipped, fitting
from wakewatch.health.laps import note_return
from wakewatch.health.moment import NEVER
from wakewatch.health.policy import policy_of
from wakewatch.health.signals import Labels, Links
from wakewatch.health.streak import longer
from wakewatch.settings.rules import Rules
from wakewatch_schemas import Event, IssueUpdated, Progress, Wakeup
from wakewatch_schemas.decoding import MAX_AHEAD_SECONDS
from wakewatch_schemas.events import Actor

_MAX_URL = 2000


def counts_at(issue: Issue, at: float, rules: Rules) -> bool:
    """A late event from before the last fresh start has been forgiven already."""
    return at >= issue.fresh_at or not policy_of(rules).forgives


def follow_agent(issue: Issue, event: Event, at: float) -> None:
    """The issue is with the agent that was last woken, started or assigned."""
    moves = event.type in ("agent.wakeup", "run.queued", "run.started", "issue.updated")
    if event.agent_id and (issue.agent_id is None or (moves and issue.is_newest("agent", at))):
        if issue.agent_id not in (None, event.agent_id):
            issue.labels = replace(issue.labels, agent_name=None)
        issue.agent_id = event.agent_id


def is_recovery(wake: Wakeup, rules: Rules) -> bool:
    """Whether the platform is retrying unfinished work."""
    return policy_of(rules).is_recovery(wake, rules)


def on_wakeup(issue: Issue, wake: Wakeup, at: float, now: float, rules: Rules) -> None:
    """Count the wake, and expect a run of it."""
    recovery = is_recovery(wake, rules)
    if wake.source == "human":
        start_afresh(issue, "human", at, now, rules)
    else:
        issue.note(at, "recovery_wake" if recovery else "wake")
    if counts_at(issue, at, rules):
        tally.add(issue.counts.wakes, at)
        if wake.source != "timer":
            tally.add(issue.counts.untimed_wakes, at)
        if recovery:
            tally.add(issue.counts.recovery_wakes, at)
    if wake.outcome == "accepted":
        _expect_run(issue, wake, at, now, rules)
    elif wake.outcome == "skipped" and not issue.runs and at > issue.last_began:
        issue.rhythm.skipped = longer(issue.rhythm.skipped, now)


def _expect_run(issue: Issue, wake: Wakeup, at: float, now: float, rules: Rules) -> None:
    asked = wake.source in ("human", "timer")
    reason = (wake.reason or "").lower()
    for_review = any(marker in reason for marker in rules.review_loop.markers)
    # Producers' clocks differ, and a wake may come late: its run can be here already.
    ahead = _came_first(issue, at, rules)
    for run in issue.started:
        if run.started_at is not None and (ahead or run.started_at >= at - rules.wake_slack):
            run.excused |= asked
            issue.asked |= asked and run.started_at < at and not ahead
            if run.woken_by in (None, "wait") and not run.depth:
                run.woken_by, run.for_review = run.woken_by or wake.source, for_review
            issue.rhythm.unwoken = NEVER
            return
    if issue.last and (ahead or issue.last_began >= at):
        if asked:
            tally.remove_first_after(issue.counts.unasked_runs, min(at, issue.last_began) - 1e-6)
            issue.laps.barren = longer(issue.laps.barren, NEVER, -1)
        if wake.source == "timer":
            issue.rhythm.note_tick(issue.last_began)
        issue.laps.woken_by, issue.rhythm.unwoken = wake.source, NEVER
        return
    issue.woken_by = issue.woken_by if issue.asked and not asked else wake.source
    issue.asked |= asked
    issue.for_review |= for_review
    planned = wake.source == "system" and issue.wait is not None and (issue.wait.until or 0) > now
    if not planned and (issue.wanted_since is None or not issue.tracked):
        issue.wanted_since = now


def _came_first(issue: Issue, at: float, rules: Rules) -> bool:
    """Whether a run has just come with no wake, so that a scheduler's clock must be ahead."""
    if not at - MAX_AHEAD_SECONDS <= issue.rhythm.unwoken <= at:
        return False
    return bool(issue.runs) or (issue.last is not None and at <= issue.last.at + rules.clock_slack)


def on_progress(issue: Issue, progress: Progress, at: float, now: float, rules: Rules) -> None:
    """Start afresh, unless the same has been delivered before, or the work was only handed on."""
    is_new = not progress.digest or issue.seen_digests.add(progress.digest, at)
    if (progress.kind or "").lower() in rules.breeding.kinds and policy_of(rules).forgives:
        for run in issue.runs:
            run.delegated |= is_new
        return
    if progress.digest:
        note_return(issue, progress.digest, is_new, at)
    if is_new:
        start_afresh(issue, "progress", at, now, rules)


def on_update(issue: Issue, update: IssueUpdated, at: float, now: float, rules: Rules) -> None:
    """Take the fields given, unless newer ones are known."""
    was_tracked = issue.tracked
    for name in Labels.__struct_fields__:
        if (text := getattr(update, name)) is not None and issue.is_newest(name, at):
            kept = clipped(text, _MAX_URL) if name == "url" else clipped(text)
            issue.labels = replace(issue.labels, **{name: kept})
    if (update.status or update.waiting_until) and issue.is_newest("status", at):
        _set_status(issue, update, at, now, rules)
    _set_links(issue, update, at)
    if update.due_every_seconds is not None and issue.is_newest("due_every_seconds", at):
        rhythm, every = issue.rhythm, update.due_every_seconds or None
        if every != rhythm.declared:
            rhythm.declared, rhythm.declared_at = every, now
        if every is None:
            rhythm.gap, rhythm.regular = 0.0, 0

    handed_off = update.assignee == "human" and issue.assignee != "human"
    handed_back = False
    if update.assignee and issue.is_newest("assignee", at):
        issue.assignee = update.assignee
        if handed_off:
            issue.held_since = at
        elif update.assignee != "human" and issue.held_since is not None:
            handed_back = at >= issue.held_since + rules.hand_back_after
            issue.held_since = None
    if issue.tracked != was_tracked:
        away, issue.tracked_changed = now - issue.tracked_changed, now
        if issue.tracked and away < rules.window and policy_of(rules).forgives:
            issue.laps.away = max(away, issue.laps.away / 2)
        # The wake for an assignment or a reopening may be stamped just before it.
        if not (issue.tracked and (issue.wanted_since or 0.0) >= now - rules.wake_slack):
            issue.wanted_since = None
    if handed_back or (update.by == "human" and not handed_off):
        start_afresh(issue, "human", at, now, rules)


def _set_links(issue: Issue, update: IssueUpdated, at: float) -> None:
    if update.parent_id is None and update.blocked_by is None:
        return
    links = issue.links or Links()
    if update.parent_id and update.parent_id != issue.issue_id and issue.is_newest("parent", at):
        links = replace(links, parent_id=update.parent_id)
    if update.blocked_by is not None and issue.is_newest("blocked_by", at):
        blockers = sorted(set(update.blocked_by))
        # One that nobody knows stands for those that do not fit, so the wait never seems over.
        kept = fitting(blockers[:MAX_BLOCKERS], MAX_LIST_BYTES)
        links = replace(links, blocked_by=kept + ["…"] * (len(kept) < len(blockers)))
    issue.links = links if links.parent_id or links.blocked_by else None


def _set_status(issue: Issue, update: IssueUpdated, at: float, now: float, rules: Rules) -> None:
    if update.status and update.status != issue.status:
        issue.status, issue.status_since = update.status, now
        issue.status_at = at if at < now else None
    until = update.waiting_until.timestamp() if update.waiting_until else None
    if update.status == "waiting" or (until and issue.status in ("open", "waiting")):
        _declare_wait(issue, until, update.by, at, now, rules)
    elif issue.wait:
        issue.wait = None
        if update.status == "open" and not (issue.started or _came_first(issue, at, rules)):
            # Agents that pass an issue to and fro end one another's waits. That asks for nothing.
            issue.asked |= update.by != "agent"
            issue.wanted_since = issue.wanted_since or now


def _declare_wait(
    issue: Issue, until: float | None, by: Actor, at: float, now: float, rules: Rules
) -> None:
    before, rhythm = issue.wait, issue.rhythm
    due = before.until if before and not issue.started else None
    # A due time that has come and is moved on, with no run, is a run missed.
    if due and until and issue.last_began < due < until and at >= due - rules.clock_slack:
        rhythm.missed = longer(rhythm.missed, due)
    if not (before and until is None and (before.until is None or before.until > at)):
        issue.wait = Wait(now, until, by)
    issue.wanted_since = rhythm.skipped = None
    if until is None and (by != "agent" or policy_of(rules).forgives):
        for run in issue.runs:
            run.paused |= run.last_at <= at
