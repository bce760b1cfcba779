"""One issue's story: what happened, what was judged, and the rule behind each judgement."""

import difflib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from datetime import UTC, date
from itertools import chain
from operator import attrgetter

from rich.console import RenderableType
from rich.text import Text

import wakewatch_schemas as wire
from wakewatch.core import Watchdog
from wakewatch.health.wording import listed, why_not
from wakewatch.replay.findings import IssueKey
from wakewatch.replay.judging import Reject, judge
from wakewatch.replay.layout import Entry, paragraph
from wakewatch.replay.narration import is_routine, tell_input, tell_output
from wakewatch.serving.terminal import counted, printable, stamp
from wakewatch.settings import Settings, UserError
from wakewatch_schemas.outputs import IncidentEvent
from wakewatch_schemas.summaries import Held, Pending

_EDGE = 6
"""Of a long stretch with no change of health, this many lines are shown at each end."""
_INDENT = 12
_NEVER_LISTED = {"run.heartbeat": "heartbeat", "run.tool_call": "tool call", "run.usage": ""}

Step = wire.Event | wire.Output | Held | Pending


def find_issues(events: Iterable[wire.AnyInput], name: str) -> dict[IssueKey, str]:
    """The issues with that id or identifier, one for each fleet, and a heading for each."""
    names: dict[IssueKey, str] = {}
    titles: dict[IssueKey, str] = {}
    for event in events:
        if isinstance(event, wire.Event):
            issue = (event.fleet, event.issue_id)
            names[issue] = getattr(event, "identifier", None) or names.get(issue, event.issue_id)
            if isinstance(event, wire.IssueUpdated) and event.title:
                titles[issue] = f'  "{event.title[:140]}"'
    for spelling in (str, str.casefold):
        wanted = spelling(name)
        if found := [it for it in names if wanted in (spelling(it[1]), spelling(names[it]))]:
            return {it: f"{names[it]}{titles.get(it, '')}  in fleet {it[0]}" for it in found}
    close = difflib.get_close_matches(name, set(names.values()), n=3)
    hint = f"; did you mean {' or '.join(close)}?" if close else ""
    raise UserError(printable(f"no event is about an issue called {name}{hint}"))


def concerns(output: wire.Output, issue: IssueKey) -> bool:
    """Whether the output is about that issue, or about an incident of the fleet that lists it."""
    listed_in = output.issue_ids if isinstance(output, IncidentEvent) else []
    return output.fleet == issue[0] and issue[1] in (getattr(output, "issue_id", None), *listed_in)


def steps_of(
    events: Iterable[wire.AnyInput],
    settings: Settings,
    until: float | None,
    issue: IssueKey,
    reject: Reject | None = None,
) -> Iterator[Step]:
    """The issue's inputs, outputs and holds in time order, and last what its rules still wait for.

    The whole fleet is judged, as it matters.
    """
    watchdog = Watchdog(settings)
    steps: list[wire.Event | wire.Output | Held] = []
    watchdog.fleet.follow_holds(lambda it: steps.extend([it] * ((it.fleet, it.issue_id) == issue)))
    for event in chain(events, [None]):
        if isinstance(event, wire.Event) and (event.fleet, event.issue_id) == issue:
            steps.append(event)
        outputs = judge(watchdog, event, reject) if event else watchdog.finish(until)
        steps += (output for output in outputs if concerns(output, issue))
        yield from sorted(steps, key=attrgetter("time"))
        steps.clear()
    yield from watchdog.delays(*issue)[1]


def timeline(heading: str, steps: Iterable[Step], *, whole: bool) -> Iterator[RenderableType]:
    """The steps as lines. Unless `whole`, long stretches between judgements are summed up."""
    yield paragraph((printable(heading), "bold"))
    day: date | None = None
    last_reason = ""
    for step in steps if whole else _abridged(steps):
        if isinstance(step, str):
            yield Entry("", Text(step, "dim italic"), indent=_INDENT)
            continue
        if isinstance(step, Pending):
            yield Entry("at the end", *map(printable, why_not(None, [step])), indent=_INDENT)
            continue
        if day != (day := step.time.astimezone(UTC).date()):
            yield Text(f"\n{day} UTC", "dim")
        time = Text(stamp(step.time, date=False), "dim")
        if isinstance(step, wire.Event):
            yield Entry(time, Text(tell_input(step), "dim"), indent=_INDENT)
        elif isinstance(step, Held):
            told = printable(f"{step.cause} {why_not(step)[0]}")
            yield Entry(Text.assemble(time, "  >"), Text(told, "cyan"), indent=_INDENT)
        else:
            headline, reason = tell_output(step)
            is_new = last_reason != (last_reason := reason)
            yield Entry(Text.assemble(time, "  >"), headline, reason * is_new, indent=_INDENT)


def _abridged(steps: Iterable[Step]) -> Iterator[Step | str]:
    shown = 0
    last: deque[Step] = deque()
    hidden: Counter[str] = Counter()
    for step in steps:
        if isinstance(step, Held | Pending) or _is_landmark(step):
            yield from _closing(hidden, last)
            yield step
            shown, last, hidden = 0, deque(), Counter()
        elif step.type in _NEVER_LISTED or isinstance(step, wire.RunJudged | wire.Decision):
            hidden[_NEVER_LISTED.get(step.type, "")] += 1
        elif (shown := shown + 1) <= _EDGE:
            yield step
        else:
            last.append(step)
            if len(last) > _EDGE:
                hidden[_noun(last.popleft())] += 1
    yield from _closing(hidden, last)


def _is_landmark(step: Step) -> bool:
    return isinstance(step, wire.HealthChanged | IncidentEvent) and not is_routine(step)


def _closing(hidden: Counter[str], last: deque[Step]) -> Iterator[Step | str]:
    if counts := [counted(count, noun) for noun, count in hidden.items() if noun]:
        yield f"... not shown: {listed(counts)}"
    yield from last


def _noun(step: Step) -> str:
    if isinstance(step, wire.RunFinished):
        return f"{step.status.replace('succeeded', 'successful').replace('_', '-')} run"
    if isinstance(step, wire.IssueCommand):
        return "command"
    nouns = {"agent.wakeup": "wake", "issue.progress": "progress event", "issue.updated": "update"}
    return nouns.get(getattr(step, "type", ""), "")
