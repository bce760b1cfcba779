"""What cannot be seen, and what to send to mend that. Whoever says that all is well says this too.

A rule is blind for an agent when none of the agent's issues has ever had a sign that it `needs`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import NamedTuple

from wakewatch.core.rulebook import Rulebook
from wakewatch.health.checks import Checks
from wakewatch.health.heard import BITS, DOLLARS, ESTIMATES, HASHES
from wakewatch.health.issue import clipped
from wakewatch.health.rule import Sign
from wakewatch.health.wording import listed
from wakewatch_schemas import SourceUnread
from wakewatch_schemas.events import Model

NAMED = 3
"""Agents, models or reports in a sentence. The rest are counted."""

_WORDS = {
    "UPDATES": "updates of issues",
    "LIFE": "signs of life",
    "CALLS": "tool calls with hashes",
    "SPEND": "tokens or cost",
}
_HINTS = {
    "CALLS": " with `input_hash` and `output_hash`, or have the framework record calls",
    "PROGRESS": ", or set `sends_progress = false`",
}
_DOLLARS = "dollars"
_MAX_NAME = 60
_UPDATES, _PROGRESS = BITS["issue.updated"], BITS["issue.progress"]


class Heard(NamedTuple):
    """Of an issue, or of all that are alike in these."""

    fleet: str
    agent_id: str | None
    agent_name: str | None
    bits: int
    unpriced: str | None


class Gap(Model):
    """Something that an agent's producers have never sent."""

    missing: str
    rules: list[str]
    """Those that are switched on and need it."""
    send: str


class AgentCoverage(Model):
    """One agent of one fleet."""

    fleet: str
    agent_id: str | None
    agent_name: str | None
    gaps: list[Gap]
    estimated: bool
    """Some of its dollars are tokens times a price."""
    unpriced: list[str]
    """Its models that have no price."""


class Caveat(Model):
    """Two sentences: what cannot be seen, and what to do."""

    detail: str
    mend: str

    def __str__(self) -> str:
        return f"{self.detail} {self.mend}"


class Coverage(Model):
    """How much of the fleets the rules can see."""

    heard: bool
    """Whether any issue is known. If none is, it means nothing that none is stuck."""
    caveats: list[Caveat]
    """The rest, in a few sentences."""
    agents: list[AgentCoverage]
    unread: list[SourceUnread]
    """Traffic that looked like an agent's and gave no event, and fields that look misspelt."""


@dataclass
class _Agent:
    name: str = ""
    bits: int = 0
    unpriced: set[str] = field(default_factory=set)


def coverage(heard: Iterable[Heard], unread: Iterable[SourceUnread], rules: Rulebook) -> Coverage:
    """`unread` has the latest report of each thing."""
    known: defaultdict[tuple[str, str], _Agent] = defaultdict(_Agent)
    fleets: defaultdict[str, int] = defaultdict(int)
    for it in heard:
        agent = known[it.fleet, it.agent_id or ""]
        agent.name = max(agent.name, it.agent_name or "")
        agent.bits |= it.bits
        agent.unpriced |= {it.unpriced} if it.unpriced else set()
        fleets[it.fleet] |= it.bits
    agents = []
    for (fleet, agent_id), agent in sorted(known.items(), key=itemgetter(0)):
        if not agent.bits or agent.bits == _UPDATES != fleets[fleet]:
            continue  # it has only been assigned issues, and has had nothing to send yet
        agent.bits |= fleets[fleet] & _PROGRESS  # beside others that deliver, it just does not
        agents.append(
            AgentCoverage(
                fleet=fleet,
                agent_id=agent_id or None,
                agent_name=agent.name or None,
                gaps=list(_gaps(agent, rules.checks(fleet, agent_id, agent.name))),
                estimated=bool(agent.bits & ESTIMATES),
                unpriced=sorted(agent.unpriced),
            )
        )
    reports = sorted((it for it in unread if it.count), key=lambda it: (-it.count, it.what))
    caveats = [*_unread(reports), *_blind(agents), *_unpriced(agents)]
    return Coverage(heard=bool(known), caveats=caveats, agents=agents, unread=reports)


def not_read(report: SourceUnread) -> Caveat:
    """The report in words."""
    what = f"{report.what}, from {clipped(report.producer, _MAX_NAME)} ({report.count:,})"
    return Caveat(detail=f"Not read: {what}.", mend=report.advice or "See docs/producers.md.")


def _gaps(agent: _Agent, checks: Checks) -> Iterator[Gap]:
    for sign in Sign:
        needing = [(it.name, settings) for it, settings in checks.active if sign in it.needs]
        if not needing or (sign is Sign.PROGRESS and not checks.rules.sends_progress):
            continue
        if not agent.bits & _bits_of(sign):
            types = listed([f"`{it}`" for it in sign.value], "and" if sign is Sign.RUNS else "or")
            missing, hint = _WORDS.get(sign.name, sign.name.lower()), _HINTS.get(sign.name, "")
            yield Gap(missing=missing, rules=[name for name, _ in needing], send=types + hint)
        elif sign is Sign.SPEND and not (agent.bits & DOLLARS or agent.unpriced):
            limited = [name for name, settings in needing if _limits_dollars(settings)]
            send = "`cost_usd` with `run.usage`"
            yield from [Gap(missing=_DOLLARS, rules=limited, send=send)] if limited else []


def _bits_of(sign: Sign) -> int:
    """A call with no hash is a sign of life, and says nothing of loops."""
    return HASHES if sign is Sign.CALLS else sum(BITS.get(it, 0) for it in sign.value)


def _limits_dollars(settings: object) -> bool:
    return any(getattr(settings, it) for it in dir(settings) if it.endswith("_usd"))


def _unread(reports: Sequence[SourceUnread]) -> Iterator[Caveat]:
    yield from map(not_read, reports[:NAMED])
    if len(reports) > NAMED:
        detail = f"Not read: more kinds ({len(reports) - NAMED:,})."
        yield Caveat(detail=detail, mend="The board's /api/v1/coverage lists them.")


def _blind(agents: Sequence[AgentCoverage]) -> Iterator[Caveat]:
    lacking: defaultdict[str, list[tuple[AgentCoverage, Gap]]] = defaultdict(list)
    for agent in agents:
        for gap in agent.gaps:
            lacking[gap.missing].append((agent, gap))
    for missing, found in lacking.items():
        rules = list(dict.fromkeys(rule for _, gap in found for rule in gap.rules))
        who = _who([agent for agent, _ in found], agents)
        verb = "is" if len(rules) == 1 else "are"
        effect = "sees only tokens" if missing == _DOLLARS else f"{verb} blind"
        detail = f"No {missing} from {who}, so {listed(rules)} {effect}."
        yield Caveat(detail=detail, mend=f"Send {found[0][1].send}.")


def _unpriced(agents: Sequence[AgentCoverage]) -> Iterator[Caveat]:
    if models := sorted({model for agent in agents for model in agent.unpriced}):
        their = "its" if len(models) == 1 else "their"
        effect = f"so dollars and their limits leave {their} tokens out"
        yield Caveat(
            detail=f"No price for {_some(models, 'or')}, {effect}.",
            mend=f'Set one in [prices."{models[0]}"].',
        )


def _who(some: Sequence[AgentCoverage], everyone: Sequence[AgentCoverage]) -> str:
    """A whole fleet is named in place of its agents."""
    by_fleet: defaultdict[str, list[str]] = defaultdict(list)
    for agent in some:
        by_fleet[agent.fleet].append(agent.agent_name or agent.agent_id or "an unnamed agent")
    sizes = Counter(agent.fleet for agent in everyone)
    names = []
    for fleet, here in by_fleet.items():
        where = f" in {fleet}" if len(sizes) > 1 else ""
        is_all = len(here) == sizes[fleet] > 1
        names += [f"any agent{where}"] if is_all else [name + where for name in here]
    return _some(names, "or")


def _some(names: Sequence[str], last: str) -> str:
    names = [clipped(it, _MAX_NAME) for it in names]
    return listed(
        names if len(names) <= NAMED + 1 else [*names[:NAMED], f"{len(names) - NAMED:,} more"], last
    )
