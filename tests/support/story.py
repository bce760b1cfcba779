"""Tests of the rules read as stories: events in, time passing, outputs out."""

from datetime import UTC, datetime, timedelta
from itertools import count

from wakewatch.core import Watchdog
from wakewatch.settings import Settings
from wakewatch.settings.base import parse_duration
from wakewatch_schemas import ClockTick, from_mapping

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


class Story:
    """A watchdog with the given tables of settings, and a clock that only `wait` moves far."""

    def __init__(self, **tables):
        self.watchdog = Watchdog(Settings.model_validate(tables))
        self.now = START
        self.events = []
        self.outputs = []
        self._numbers = count(1)

    def tell(self, kind, issue="A", *, ago="0", **fields):
        """One event, now or late. A millisecond passes, so that the story's order is kept."""
        self.now += timedelta(milliseconds=1)
        time = self.now - timedelta(seconds=parse_duration(ago))
        given = {"id": f"e{next(self._numbers)}", "agent_id": f"agent-{issue}"} | fields
        event = from_mapping({"type": kind, "time": time, "issue_id": issue} | given)
        self.events.append(event)
        self.outputs += self.watchdog.feed(event)
        return event

    def wait(self, duration):
        self.now += timedelta(seconds=parse_duration(duration))
        self.outputs += self.watchdog.feed(ClockTick(time=self.now))

    def later(self, duration):
        return self.now + timedelta(seconds=parse_duration(duration))

    def wake(self, issue="A", **fields):
        self.tell("agent.wakeup", issue, **fields)

    def update(self, issue="A", **fields):
        self.tell("issue.updated", issue, **fields)

    def progress(self, issue="A", **fields):
        self.tell("issue.progress", issue, **fields)

    def start(self, issue="A", **fields):
        run_id = f"r{next(self._numbers)}"
        self.tell("run.started", issue, run_id=run_id, **fields)
        return run_id

    def finish(self, run_id, issue="A", status="succeeded", **fields):
        self.tell("run.finished", issue, run_id=run_id, status=status, **fields)

    def laps(self, laps=1, issues="A", *, wake=None, lasting="1m", agent=None, **ending):
        """Each issue is woken and runs, all side by side, that many times over."""
        who = {"agent_id": agent} if agent else {}
        for _ in range(laps):
            runs = {}
            for issue in issues:
                self.wake(issue, **who, **wake or {})
                runs[issue] = self.start(issue, **who)
            self.wait(lasting)
            for issue, run_id in runs.items():
                self.finish(run_id, issue, **who, **ending)

    def fail(self, laps=1, issues="A", code="boom", **options):
        self.laps(laps, issues, status="failed", error_code=code, **options)

    def of(self, kind):
        return [output for output in self.outputs if output.type.startswith(kind)]

    @property
    def raised(self):
        return self.of("escalation.raised")

    @property
    def alarms(self):
        return [(it.issue_id, it.cause, it.severity, it.action) for it in self.raised]

    @property
    def causes(self):
        return [(it.issue_id, it.cause) for it in self.raised]

    @property
    def resolutions(self):
        return [it.resolution for it in self.of("escalation.resolved")]

    @property
    def states(self):
        return [it.state for it in self.of("health.changed")]

    def health(self, issue="A"):
        last = [it for it in self.of("health.changed") if it.issue_id == issue][-1]
        return last.state, last.cause

    def minute(self, output):
        """When it was said, in minutes from the start."""
        return round((output.time - START).total_seconds() / 60, 1)
