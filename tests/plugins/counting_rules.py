"""A rule for each trait, which counts `x.NAME`, forgets at `x.NAME.reset`, and holds from 2."""

from dataclasses import dataclass

from wakewatch.plugins import Finding, RuleSettings, rule


class Counting(RuleSettings):
    high_after: float | None = None
    """Seconds from its first event."""


@dataclass
class Count:
    events: int = 0
    since: float = 0.0
    broken: bool = False


def counting(name, **traits):
    @rule(name, settings=Counting, state=Count, **traits)
    def made(issue, settings, moment, count):
        assert not count.broken
        if count.events < 2:
            return None
        high = settings.high_after is not None and moment.passed(count.since + settings.high_after)
        return Finding("zombie", severity="high" if high else "medium")

    @made.on(f"x.{name}")
    def add(count, event):
        count.events, count.since = count.events + 1, count.since or event.time.timestamp()

    @made.on(f"x.{name}.reset")
    def reset(count, event):
        count.events = 0

    @made.on(f"x.{name}.break")
    def spoil(count, event):
        count.broken = True

    return made


plain = counting("plain")
limit = counting("limit", backstop=True)
fresh = counting("fresh", fresh_start=True)
symptom = counting("symptom", symptom=True)
other_limit = counting("other_limit", backstop=True)
live_symptom = counting("live_symptom", symptom=True, live=True)
at_rest = counting("at_rest", live=False)
