"""Outputs and operators' statements to deliver, at seconds after `START`."""

from datetime import UTC, datetime

from wakewatch_schemas import EscalationRaised, EscalationResolved, Evidence, IssueCommand, Throttle
from wakewatch_schemas.control import Acknowledgement, FalseAlarm, KillSwitch, Silence
from wakewatch_schemas.digest import Digest

START = datetime(2025, 3, 2, 9, tzinfo=UTC).timestamp()
SECRET = "whsec_d2FrZXdhdGNoLWV4YW1wbGUtc2VjcmV0"


def raised(incident="i1", at=0, severity="medium", **fields):
    usual = {
        "id": f"{incident}-{severity}",
        "fleet": "acme",
        "scope": "issue",
        "issue_id": f"issue-{incident}",
        "cause": "crash_loop",
        "action": "hand_off",
        "reason": "The last 5 runs failed.",
        "evidence": Evidence(runs=5, failed_runs=5, cost_usd=1.5),
        "agent_id": "a-1",
        "agent_name": "builder",
    }
    given = {"incident_id": incident, "time": START + at, "severity": severity}
    return EscalationRaised(**usual | given | fields)


def resolved(incident="i1", at=60):
    return EscalationResolved(
        id=f"{incident}-resolved",
        time=START + at,
        fleet="acme",
        incident_id=incident,
        scope="issue",
        issue_id=f"issue-{incident}",
        resolution="progress",
    )


def requeue(name="c1", at=0, dry_run=False, fleet="acme"):
    fields = {"issue_id": "issue-1", "cause": "dropped", "attempt": 1, "dry_run": dry_run}
    return IssueCommand(id=name, type="command.requeue", time=START + at, fleet=fleet, **fields)


def throttle(name, at=0, max_parallel=2):
    fields = {"max_parallel": max_parallel, "cause": "rate_limited", "dry_run": False}
    return Throttle(id=name, time=START + at, fleet="acme", **fields)


def digest(at=0):
    return Digest(
        id="d1",
        time=START + at,
        since=START + at - 86_400,
        causes=[],
        stuck=[],
        still_open_from_before=0,
        waste=[],
        wasted_usd=0,
        ladder={},
        acknowledging={"answered": 0, "unanswered": 0},
        blind_spots=[],
    )


def silence(until, **what):
    return Silence(silence_id="s1", time=START, by="ops", until=START + until, **what)


def acknowledgement(incident="i1"):
    return Acknowledgement(incident_id=incident, time=START, by="ops")


def false_alarm(at, incident="i1"):
    return FalseAlarm(incident_id=incident, fleet="acme", time=START + at, by="ops")


def kill_switch(engaged, at=0):
    return KillSwitch(engaged=engaged, time=START + at, by="ops")
