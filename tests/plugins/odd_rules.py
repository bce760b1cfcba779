"""Rules that use each trait, and rules that misbehave in each way. All are off until enabled."""

from dataclasses import dataclass, field

from wakewatch.plugins import CustomEvent, Finding, RuleSettings, Sign, rule


class Off(RuleSettings):
    enabled: bool = False
    how: str = ""

    def limit(self):
        return 10


@dataclass
class Seen:
    tools: list[str] = field(default_factory=list)


class Score(CustomEvent):
    type: str = "x.score"
    points: int


@rule("dear", settings=Off, needs=[Sign.SPEND])
def dear(issue, settings, moment):
    """It has spent too much {of something}."""
    if issue.counted().cost_usd >= settings.limit():
        return Finding("zombie", severity="high", action="notify")
    return None


@rule("long_open", settings=Off)
def long_open(issue, settings, moment):
    if issue.status == "open" and moment.passed(issue.status_since + 3600):
        return Finding("stalled", severity="medium")
    return None


@rule("many_tools", settings=Off, state=Seen, fresh_start=True, aborts=True)
def many_tools(issue, settings, moment, seen):
    if len(seen.tools) >= 3 and issue.runs:
        return Finding("zombie", reason="Three.", severity="medium", run_id=issue.runs[0].id)
    return None


@many_tools.on("run.tool_call")
def note_tool(seen, call):
    seen.tools.append(call.tool)


@many_tools.on(Score)
def note_score(seen, score):
    seen.tools.append(score.points)  # not the type that the state declares


def _spoil(issue, moment):
    issue.status, issue.runs, issue.counts = 5, None, None


def _exit(issue, moment):
    raise SystemExit


def _never_rest(issue, moment):
    ASKED.append(moment.passed(moment.now + 1e-6))


ASKED = []
MISBEHAVIOUR = {
    "raises": lambda issue, moment: 1 / 0,
    "exits": _exit,
    "returns text": lambda issue, moment: "stuck",
    "bad state": lambda issue, moment: Finding("working"),
    "bad severity": lambda issue, moment: Finding("zombie", severity="urgent"),
    "reason as cause": lambda issue, moment: Finding("zombie", "It is stuck."),
    "a cause of ours": lambda issue, moment: Finding("zombie", "rate_limited"),
    "bad time": lambda issue, moment: Finding("zombie", why_not="soon", due=1e30),
    "spoils the issue": _spoil,
    "never rests": _never_rest,
}


@rule("unmoved", settings=Off)
def unmoved(issue, settings, moment):
    return Finding("stalled", why_not="it has an hour", due=issue.fresh_at + 3600)


@rule("unheard", settings=Off, quiet=True)
def unheard(issue, settings, moment):
    if moment.passed(issue.last_event + 3600):
        return Finding("stalled", severity="medium", basis=issue.last_event)
    return None


@rule("in_review", settings=Off, quiet=True)
def in_review(issue, settings, moment):
    if issue.status == "waiting" and moment.passed(issue.status_since + 3 * 3600):
        return Finding("stalled", severity="medium")
    return None


@rule("unruly", settings=Off, causes=["rate_limited"])
def unruly(issue, settings, moment):
    return MISBEHAVIOUR[settings.how](issue, moment) if settings.how else None
