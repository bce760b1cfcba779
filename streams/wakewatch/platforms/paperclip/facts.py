"""Takes rows apart into facts, in the order in which they happened.

Rows change in place, so a reading shows only their latest state. Their timestamps tell the rest:
a run that began and ended between two readings still gives each of its facts, at its own time.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum
from typing import Any

from wakewatch.platforms.paperclip.rows import Activity, Rows, Run
from wakewatch.platforms.paperclip.standing import CHECKOUT

LOG_DELAY = timedelta(seconds=2)
"""A row changes just before the log says who changed it, so the log is given time to speak."""

_PRESUMED_OUTPUT = timedelta(minutes=10)


class Kind(IntEnum):
    """Facts that have the same time are taken in this order."""

    PAUSE = 1
    RESUME = 2
    EARLIER = 3
    ACTIVITY = 4
    WAKE = 5
    CLAIM = 6
    RETRY = 7
    QUEUED = 8
    STARTED = 9
    OUTPUT = 10
    COST = 11
    COMMIT = 12
    FINISHED = 13
    VANISHED = 14
    ROW = 15
    DELETED = 16


PAUSES = {"agent.paused": Kind.PAUSE, "agent.resumed": Kind.RESUME}


@dataclass(frozen=True, slots=True)
class Fact:
    """One thing that happened to an issue or, for a pause, to an agent."""

    at: datetime
    kind: Kind
    subject: str
    """The id of that issue or agent."""
    key: str | None
    """The same in every reading. None for a state, which does no harm if applied again."""
    row: Any = None


def facts_in(rows: Rows, open_runs: Mapping[str, list[str]]) -> list[Fact]:
    """Every fact, oldest first, those after `rows.until` too.

    `open_runs` gives the issues of the runs that earlier readings left open.
    """
    facts = [*_states(rows), *filter(None, (_logged(entry, rows) for entry in rows.activity))]
    facts += [
        Fact(wake.requested_at, Kind.WAKE, wake.issue_id, f"wake:{wake.id}", wake)
        for wake in rows.wakes
        if wake.issue_id
    ]
    claims = _claims(rows, open_runs)
    issues_of: dict[str | None, list[str]] = {}
    for run in rows.runs:
        shares = {run.issue_id: run.created_at} if run.issue_id else claims.get(run.id, {})
        issues_of[run.id] = list(shares)
        for issue_id, since in shares.items():
            facts += _life(run, issue_id, since, rows.since)
    for run_id in open_runs.keys() - issues_of.keys():  # deleting an agent deletes its runs
        key = f"finished:{run_id}"
        facts += [Fact(rows.until, Kind.VANISHED, it, key, run_id) for it in open_runs[run_id]]
    for cost in rows.costs:
        owners = [cost.issue_id] if cost.issue_id else issues_of.get(cost.heartbeat_run_id, [])
        facts += [
            Fact(cost.created_at, Kind.COST, it, f"cost:{cost.id}", cost) for it in owners[:1]
        ]
    for commit in rows.commits:
        key = f"commit:{commit.run_id}:{commit.tree}"
        facts += [Fact(commit.at, Kind.COMMIT, it, key, commit) for it in issues_of[commit.run_id]]
    return sorted(facts, key=lambda fact: (fact.at, fact.kind, fact.key or "", fact.subject))


def _states(rows: Rows) -> Iterator[Fact]:
    for agent in rows.agents:
        if agent.status == "paused":
            yield Fact(agent.paused_at or agent.updated_at, Kind.PAUSE, agent.id, None)
        else:
            yield Fact(agent.updated_at + LOG_DELAY, Kind.RESUME, agent.id, None)
    for issue in rows.issues:
        yield Fact(issue.updated_at + LOG_DELAY, Kind.ROW, issue.id, None, issue)
    for issue_id in rows.deleted:
        yield Fact(rows.until, Kind.DELETED, issue_id, None)


def _logged(entry: Activity, rows: Rows) -> Fact | None:
    kind = PAUSES.get(entry.action)
    if entry.entity_type == "issue":
        if entry.created_at < rows.since:
            return Fact(entry.created_at, Kind.EARLIER, entry.entity_id, None, entry)
        kind = Kind.ACTIVITY
    key = f"activity:{entry.id}"
    return Fact(entry.created_at, kind, entry.entity_id, key, entry) if kind else None


def _claims(rows: Rows, open_runs: Mapping[str, list[str]]) -> dict[str, dict[str, datetime]]:
    """A timer's run names no issue. It belongs to each one that it checks out, from then on."""
    claims: dict[str, dict[str, datetime]] = {}
    for entry in sorted(rows.activity, key=lambda entry: entry.created_at):
        if entry.action == CHECKOUT and entry.run_id:
            claims.setdefault(entry.run_id, {}).setdefault(entry.entity_id, entry.created_at)
    for run_id, issue_ids in open_runs.items():
        for issue_id in issue_ids:
            claims.setdefault(run_id, {}).setdefault(issue_id, rows.since)
    return claims


def _life(run: Run, issue_id: str, since: datetime, read_since: datetime) -> Iterator[Fact]:
    def fact(at: datetime, kind: Kind, which: str = "") -> Fact:
        return Fact(max(at, since), kind, issue_id, f"{kind.name.lower()}:{run.id}{which}", run)

    ended, planned = run.ended_at, run.scheduled_retry_at
    if not run.issue_id:
        yield fact(since, Kind.CLAIM)
    elif not planned:
        yield fact(run.created_at, Kind.QUEUED)
    else:
        yield fact(run.created_at, Kind.RETRY)
        if run.status != "scheduled_retry":
            yield fact(min(filter(None, (planned, run.started_at, ended))), Kind.QUEUED)
    if run.started_at:
        yield fact(run.started_at, Kind.STARTED)
        for at in _outputs(run.started_at, run.last_output_at, read_since):
            yield fact(min(at, ended or at), Kind.OUTPUT, f":{at.timestamp():.3f}")
    if ended:
        yield fact(ended, Kind.FINISHED)


def _outputs(started: datetime, last: datetime | None, since: datetime) -> Iterator[datetime]:
    """Only the last output is on record. Before it, a run is presumed not to have been silent."""
    if last is None:
        return
    at = started + _PRESUMED_OUTPUT * max(1, -((started - since) // _PRESUMED_OUTPUT))
    while at < last:
        yield at
        at += _PRESUMED_OUTPUT
    yield last
