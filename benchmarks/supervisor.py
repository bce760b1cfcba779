"""A simulated fleet's day under three recoverers: `python -m benchmarks.supervisor`.

Each agent is given an issue about every two hours. What goes wrong with an issue, and how long
each of its runs takes, is drawn from the seed and the issue alone, so all three meet the same day.
The platform retries a failed run once, and then strands the issue. A page takes the issue away from
its agent, and what a person would do with it is not modelled.
"""

import argparse
import heapq
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import count
from statistics import mean

from wakewatch.core import Watchdog
from wakewatch.settings import Settings
from wakewatch.settings.base import DAY, HOUR, MINUTE
from wakewatch_schemas import ClockTick, EscalationRaised, IssueCommand, Output, from_mapping

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
ARRIVALS_END = START + 20 * HOUR
OUTAGE = (START + 9 * HOUR, START + 10.5 * HOUR)
RECOVERERS = ("no supervisor", "retry everything", "supervisor")
TICK = 180.0


@dataclass(frozen=True)
class Fault:
    """What goes wrong with an issue."""

    share: float
    failures: float = 0
    """How many runs fail before one would succeed."""
    error: tuple[str, int | None] = ("", None)
    loses_wake: bool = False


FAULTS = (
    Fault(0.84),
    Fault(0.05, 1, ("process_lost", None)),  # the platform's own retry mends it
    Fault(0.03, 2, ("process_lost", None)),
    Fault(0.015, 3, ("exit", 1)),
    Fault(0.02, loses_wake=True),
    Fault(0.005, 2, ("odd_error", None)),  # a retry would mend it, but nothing says so
    Fault(0.025, float("inf"), ("exit", 1)),
    Fault(0.005, float("inf"), ("auth_required", 1)),
    Fault(0.01, float("inf"), ("bad_input", None)),
)


@dataclass
class Task:
    """An issue, as the simulated platform knows it."""

    name: str
    agent: str
    fault: Fault
    runs: int = 0
    failures: int = 0
    lying_since: float | None = None
    """It is the agent's, unfinished, and no run is live or coming."""


class Day:
    """One simulated day."""

    def __init__(self, recoverer: str, seed: int, agents: int) -> None:
        stage = "all" if recoverer == "supervisor" else "off"
        self.watchdog = Watchdog(Settings().changed(supervisor={"stage": stage}))
        self.retries_everything = recoverer == "retry everything"
        self.seed, self.now = seed, START
        self.tasks: dict[str, Task] = {}
        self.counts: Counter[str] = Counter()
        self.incidents: set[str] = set()
        self.agenda: list[tuple[float, int, Callable[[], None]]] = []
        self.numbers = count()
        draw = random.Random(seed)
        for agent in range(agents):
            at = START + draw.uniform(0, 2 * HOUR)
            while at < ARRIVALS_END:
                (fault,) = draw.choices(FAULTS, [fault.share for fault in FAULTS])
                task = Task(f"T{len(self.tasks)}", f"agent-{agent}", fault)
                self.tasks[task.name] = task
                self.at(at, partial(self.assign, task))
                at += draw.uniform(HOUR, 3 * HOUR)
        for tick in range(int(DAY / 30)):
            self.at(START + 30 * tick, self.tick)

    def run(self) -> Counter[str]:
        """Live through the day, and count."""
        while self.agenda and self.agenda[0][0] < START + DAY:
            self.now, _, action = heapq.heappop(self.agenda)
            action()
        self.counts.update(issues=len(self.tasks), paged=len(self.incidents))
        return self.counts

    def at(self, time: float, action: Callable[[], None]) -> None:
        heapq.heappush(self.agenda, (time, next(self.numbers), action))

    def tell(self, task: Task, kind: str, **fields: object) -> None:
        event = {"id": next(self.numbers), "type": kind, "time": self.now, "issue_id": task.name}
        self.obey(self.watchdog.feed(from_mapping(event | {"agent_id": task.agent} | fields)))

    def tick(self) -> None:
        self.obey(self.watchdog.feed(ClockTick(time=datetime.fromtimestamp(self.now, UTC))))
        if self.retries_everything and (self.now - START) % TICK == 0:
            for task in self.tasks.values():
                self.requeue(task)

    def obey(self, outputs: list[Output]) -> None:
        for output in outputs:
            if isinstance(output, IssueCommand) and output.type == "command.requeue":
                self.at(self.now + 1, partial(self.requeue, self.tasks[output.issue_id]))
            elif isinstance(output, EscalationRaised):
                self.incidents.add(output.incident_id)
                if output.issue_id and output.action == "hand_off":
                    self.at(self.now + 1, partial(self.hand_off, self.tasks[output.issue_id]))

    def assign(self, task: Task) -> None:
        self.tell(task, "agent.wakeup", source="human")
        if task.fault.loses_wake:
            task.lying_since = self.now
        else:
            self.start(task)

    def requeue(self, task: Task) -> None:
        if task.lying_since is not None and task.agent:
            task.lying_since = None
            self.tell(task, "issue.updated", status="open")
            self.tell(task, "agent.wakeup", reason="requeue")
            self.start(task)

    def hand_off(self, task: Task) -> None:
        self.tell(task, "issue.updated", assignee="human")
        task.agent = ""

    def start(self, task: Task) -> None:
        task.runs += 1
        draw = random.Random(f"{self.seed} {task.name} {task.runs}")
        error, lasts = None, draw.uniform(5, 25) * MINUTE
        if OUTAGE[0] <= self.now < OUTAGE[1]:
            error, lasts = ("provider_quota", None), draw.uniform(5, 30)
        elif task.failures < task.fault.failures:
            task.failures += 1
            error, lasts = task.fault.error, draw.uniform(20, 300)
        self.tell(task, "run.started", run_id=task.runs)
        self.at(self.now + lasts, partial(self.finish, task, error))

    def finish(self, task: Task, error: tuple[str, int | None] | None) -> None:
        if error is None:
            self.counts["finished"] += 1
            self.tell(task, "issue.progress")
            self.tell(task, "issue.updated", status="closed", by="agent")
            self.tell(task, "run.finished", run_id=task.runs, status="succeeded")
            return
        self.counts["wasted"] += 1
        ending = {"status": "failed", "error_code": error[0], "exit_code": error[1]}
        self.tell(task, "run.finished", run_id=task.runs, **ending)
        if task.runs == 1 and task.agent:
            self.tell(task, "agent.wakeup", recovery=True)
            self.start(task)
        else:
            self.tell(task, "issue.updated", status="stranded")
            task.lying_since = self.now


def main() -> None:
    """Print each recoverer's mean, and its range, over the seeds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=200)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    print("| recoverer | issues | finished | runs wasted | people paged |\n|---|--:|--:|--:|--:|")
    for recoverer in RECOVERERS:
        days = [Day(recoverer, seed, arguments.agents).run() for seed in range(arguments.seeds)]
        cells = []
        for name in ("issues", "finished", "wasted", "paged"):
            values = [day[name] for day in days]
            cells.append(f"{mean(values):,.0f} ({min(values):,} to {max(values):,})")
        print(f"| {recoverer} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
