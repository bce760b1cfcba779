"""The API's answers, for a person at a terminal. Whatever others wrote goes through `printable`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from wakewatch.health.wording import RESOLUTIONS
from wakewatch.replay.layout import Entry, paragraph, styled
from wakewatch.serving.terminal import cost, counted, printable, stamp
from wakewatch.settings.base import spell_duration
from wakewatch.web.survey import Survey

Lines = Iterator[RenderableType]

_INDENT = 9
_STAMPED = 21
_RELATIONS = {None: "", "waits_for": " waits for ", "child_of": ", child of "}
_MOMENTS = {
    "human": "a person stepped in",
    "recovery_wake": "recovery wake",
    "wake": "wake",
    "progress": "progress",
}


def stale_warning(doubt: str) -> Entry:
    """Said before anything else."""
    return paragraph((printable(f"STALE: problems may be missing. {doubt}"), "bold reverse yellow"))


def problems(found: Survey) -> Lines:
    """Incidents that no stuck issue stands for, then the issues, worst first."""
    for incident in found.incidents:
        age = _age(incident["opened"], found.now)
        affected = incident["issue_total"] and _listed(incident)
        facts = [incident["cause"], f"for {age}", affected, f"incident {incident['incident_id']}"]
        yield Entry(
            styled(incident["severity"]),
            _title(incident),
            _joined([*facts, _standing(incident)]),
            Text(printable(incident["reason"]), "dim"),
            indent=_INDENT,
        )
    for issue in found.issues:
        yield _issue(issue, found.now, brief=bool(issue["fleet_incident_id"]))
    if found.total > len(found.issues):
        yield Text(f"... and {found.total - len(found.issues):,} more; --limit 0 shows all", "dim")
    if found.heard and not (found.incidents or found.issues or found.doubt):
        limit = " as far as the rules can see" if found.caveats else ""
        yield Text(f"Nothing is stuck{limit}, and no incident is open.", "green")
    if found.dry_run:
        yield Entry(Text("Not sent", "yellow"), printable(found.dry_run), indent=_INDENT)
    if found.notes:
        yield Entry(Text("Not seen", "yellow"), *map(printable, found.notes), indent=_INDENT)


def explanation(answer: Any) -> Lines:
    """An issue: its rule, its evidence, its latest moments, and what was done."""
    issue, evidence = answer["issue"], answer["issue"]["evidence"]
    progress = evidence["last_progress"]
    yield _issue(issue, answer["now"])
    yield Text()
    yield Entry(
        "Evidence",
        f"last progress {_age(progress, answer['now'])} ago" if progress else "no progress seen",
        f"{counted(evidence['wakes'], 'wake')} ({evidence['recovery_wakes']:,} for recovery), "
        f"{counted(evidence['runs'], 'run')} ({evidence['failed_runs']:,} failed), "
        f"{counted(evidence['tokens'], 'token')}, {_cost(evidence)}",
        f"last error: {printable(issue['last_error'])}" if issue["last_error"] else "",
        indent=_INDENT,
    )
    if issue["timeline"]:
        yield Text("\nLatest moments (UTC)", "bold")
    for time, kind in issue["timeline"]:
        what = _MOMENTS.get(kind, f"run {kind.replace('_', ' ')}")
        yield _stamped(datetime.fromtimestamp(time, UTC).isoformat(), what)
    if silences := answer.get("silences"):
        yield Text("\nSilences", "bold")
        yield from map(silence_entry, silences)
    for incident in reversed(answer["incidents"]):
        yield Text()
        yield from incident_story(incident)
    if answer["decisions"]:
        yield Text("\nThe supervisor's decisions", "bold")
    for it in reversed(answer["decisions"]):
        mode = " (dry run)" if it["dry_run"] else ""
        yield _stamped(it["time"], f"{it['decision']}{mode}: {it['reason']}")


def incident_story(incident: Any) -> Lines:
    """An incident, and what was done about it."""
    name = f"Incident {incident['incident_id']}: {incident['cause']}, {incident['severity']}"
    yield paragraph((printable(f"{name}, {_standing(incident)}"), "bold"))
    rose = incident["time"] != incident["opened"]
    what = f"now {incident['severity']}" if rose else f"raised for {_name(incident)}"
    steps = [(incident["time"], f"{what}: {incident['reason']}")]
    if rose:
        steps.append((incident["opened"], f"raised for {_name(incident)}"))
    for it in incident["deliveries"]:
        outcome = _joined([it["status"].replace("_", " "), it["detail"]])
        steps.append((it["time"], f"{it['destination']}: {outcome}"))
    for field in ("acknowledgement", "false_alarm", "silence"):
        latest = incident[field]
        for said in (*latest.get("earlier", ()), latest) if latest else ():
            what = f"{field.replace('_', ' ')} by {said['by']}: {said['reason']}"
            steps.append((said["time"], what.removesuffix(": ")))
    if incident["resolved"]:
        how = RESOLUTIONS.get(incident["resolution"], incident["resolution"])
        steps.append((incident["resolved"], f"resolved: {how}"))
    for time, what in sorted(steps, key=lambda step: datetime.fromisoformat(step[0])):
        yield _stamped(time, what)
    for chain in incident.get("chains", ()):
        words = (
            f"{_RELATIONS[it['relation']]}{it['identifier'] or it['issue_id']}" for it in chain
        )
        yield Entry("Chain", printable("".join(words), 2000), indent=_STAMPED)
    if listed := incident["issue_ids"]:
        yield Entry(_listed(incident), printable(", ".join(listed), 2000), indent=_STAMPED)


def silence_entry(silence: Any) -> Entry:
    """A silence in force."""
    fields = {"issue": "issue_id", "agent": "agent_id", "cause": "cause", "fleet": "fleet"}
    known = {"issue": silence.get("identifier"), "agent": silence.get("agent_name")}
    about = ", ".join(
        f"{word} {known.get(word) or silence[it]}" for word, it in fields.items() if silence[it]
    )
    until = stamp(datetime.fromisoformat(silence["until"]))
    return Entry(
        printable(silence["silence_id"]),
        Text(printable(f"{about}, until {until} UTC"), "bold"),
        printable(f"by {silence['by']}: {silence['reason']}"),
        f"covers {counted(silence['holding'], 'open incident')}",
        Text(printable(silence.get("warning") or ""), "yellow"),
        indent=_INDENT + 1,
    )


def _listed(incident: Any) -> str:
    return counted(incident["issue_total"], "issue") + " waiting" * bool(incident["issue_id"])


def _cost(evidence: Any) -> str:
    return cost(evidence["cost_usd"], evidence.get("estimated"), evidence.get("unpriced"))


def _issue(issue: Any, now: str, *, brief: bool = False) -> Entry:
    evidence, incident = issue["evidence"], issue["incident"]
    tokens = counted(evidence["tokens"], "token") if evidence["tokens"] else None
    spent = _cost(evidence) if evidence["cost_usd"] else tokens
    agent = issue["agent_name"] or issue["agent_id"]
    facts = [
        issue["cause"] or (incident and incident["cause"]),
        f"for {_age(issue['since'], now)}",
        spent and f"{spent} without progress",
        agent and f"agent {agent}",
        issue["fleet"] != "default" and f"fleet {issue['fleet']}",
        incident and f"{incident['severity']}, {_standing(incident)}",
        issue["fleet_incident_id"] and "part of a fleet incident",
        issue.get("blocker_incident_id") and "waits for a stuck issue",
    ]
    is_settling = issue["state"] == "working" and issue.get("live_runs") == 0
    reason = None if is_settling else issue["reason"]
    if incident and not issue["cause"]:
        reason = incident["reason"]
    said = [] if brief else [reason, *issue.get("why_not", ()), issue["url"]]
    notes = [Text(printable(note), "dim") for note in said if note]
    return Entry(styled(issue["state"]), _title(issue), _joined(facts), *notes, indent=_INDENT)


def _name(subject: Any) -> str:
    return str(subject["identifier"] or subject["issue_id"] or f"fleet {subject['fleet']}")


def _title(subject: Any) -> Text:
    return Text(printable(f"{_name(subject)}  {subject['title'] or ''}".strip(), 200), "bold")


def _standing(incident: Any) -> str:
    if incident["false_alarm"]:
        waits = incident.get("attention") == "unseen"
        return "worse since it was called a false alarm" if waits else "a false alarm"
    if not incident["open"]:
        return "resolved"
    if said := incident["acknowledgement"]:
        return f"acknowledged by {said['by']}"
    return "silenced" if incident["silence"] else "not acknowledged"


def _joined(facts: list[Any]) -> str:
    return printable(", ".join(filter(None, facts)))


def _stamped(time: str, what: str) -> Entry:
    return Entry(Text(stamp(datetime.fromisoformat(time)), "dim"), printable(what), indent=_STAMPED)


def _age(time: str, now: str) -> str:
    span = datetime.fromisoformat(now) - datetime.fromisoformat(time)
    return spell_duration(max(0, round(span.total_seconds())))
