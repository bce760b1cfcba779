"""Sessions that a script starts one after another in one folder are laps of one issue."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from wakewatch.platforms.digests import digest
from wakewatch.platforms.sessions import Recent
from wakewatch.platforms.tracker import Tracker

MAX_FOLDERS = 2000
MAX_SIDE_BY_SIDE = 64
MAX_TURNS = 1000
SCRIPT_GAP = 180.0
SCRIPT_STREAK = 3
SHORTEST_KILLED_LAP = 60.0


@dataclass
class Lap:
    """What is remembered of a session, which may span several files."""

    tracker: Tracker
    began: float
    last: float
    prompt: str | None = None
    """A hash of the latest one."""
    is_again: bool = False
    """Its first prompt `follows` the lap before it."""
    streak: int = 1
    """How many sessions in a row, this one included, were begun as a script would."""
    turns: deque[tuple[float, str]] = field(default_factory=lambda: deque(maxlen=MAX_TURNS))
    helpers: Recent[str] = field(default_factory=lambda: Recent(MAX_TURNS))
    """The latest run of each subagent that has a file of its own."""
    rest: Callable[[], None] | None = None
    """While its file is still being read, this ends a turn that only seems to be open."""

    def follows(self, at: float, prompt: str | None) -> bool:
        """Whether that prompt is its own again, and too soon after it for a schedule."""
        return prompt == self.prompt and 0 <= at - self.last <= SCRIPT_GAP

    def run_at(self, time: float) -> str | None:
        """The turn that had last begun by then."""
        return next((run for at, run in reversed(self.turns) if at <= time), None)


class Laps:
    """Give it the sessions in the order in which they began."""

    def __init__(self) -> None:
        self._latest: Recent[Lap] = Recent(MAX_FOLDERS)
        self._issues: Recent[dict[str, Lap]] = Recent(MAX_FOLDERS)

    def is_scripted(self, lap: Lap, place: str) -> bool:
        """For a format that does not say: one and the same prompt, over and over, at once.

        Not if it went unanswered, since a person would then send it again too.
        """
        before = self._latest.get(place)
        self._latest.keep(place, lap)
        if (
            before
            and lap.prompt
            and len(before.turns) < 2
            and before.last > before.began
            and before.follows(lap.began, lap.prompt)
        ):
            lap.streak = before.streak + 1
        return lap.streak >= SCRIPT_STREAK

    def join(
        self, lap: Lap, place: str, name: str, issue: str | None = None
    ) -> tuple[str | None, Lap | None]:
        """The lap's issue, and the lap before it there.

        Sessions that overlap are different work, so each takes the folder's first free issue.
        `issue` is the one that it was given before a restart.
        """
        issues = self._issues.keep(place, self._issues.get(place, {}))
        first = f"{name}-{digest(place)[:6]}"
        for number in range(1, 1 + (0 if issue else MAX_SIDE_BY_SIDE)):
            before = issues.get(candidate := first if number == 1 else f"{first}-{number}")
            if not before or _is_over(before, lap.began):
                issue = candidate
                break
        before = issues.get(issue or "")
        if before and not _is_over(before, lap.began):  # a restart has put it here again
            before = None
        lap.is_again = bool(before and before.follows(lap.began, lap.prompt))
        if issue:
            issues[issue] = lap
        return issue, before


def _is_over(lap: Lap, time: float) -> bool:
    if lap.last > time:
        return False
    if lap.rest:
        lap.rest()
    return not (lap.rest and lap.tracker.run and time < lap.began + SHORTEST_KILLED_LAP)
