"""How long agents sat waiting for their person."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from wakewatch_schemas import AnyInput

AWAY = 3600.0
"""After a longer wait the person had most likely left for a while."""
SHORTEST = 1.0
"""A prompt that came sooner was queued, or its time is not known."""
SHORTEST_MID_TURN = 120.0


@dataclass
class Waits:
    """Waits of one kind, in seconds."""

    count: int = 0
    total: float = 0.0
    longest: float = 0.0

    def add(self, seconds: float) -> None:
        """Count one more."""
        self.count, self.total = self.count + 1, self.total + seconds
        self.longest = max(self.longest, seconds)


@dataclass
class Waiting:
    """Only a wait that ended counts, since the last of every session never does."""

    for_a_prompt: Waits = field(default_factory=Waits)
    while_away: Waits = field(default_factory=Waits)
    """For a prompt too, and for longer than `AWAY`."""
    mid_turn: Waits = field(default_factory=Waits)
    """Between asking for a tool and its result."""
    _since: dict[tuple[str, str], float] = field(default_factory=dict)

    def watch(self, events: Iterable[Any]) -> Iterator[AnyInput]:
        """The same events, or stand-ins for them, which must be in order."""
        for event in events:
            if event.type == "issue.updated":
                if event.status == "waiting":
                    self._since[event.fleet, event.issue_id] = event.time.timestamp()
            elif self._since and event.type not in ("run.finished", "clock.tick"):
                self._note_life(event)
            yield event

    def _note_life(self, event: Any) -> None:
        if since := self._since.pop((event.fleet, event.issue_id), None):
            waited = event.time.timestamp() - since
            if event.type == "agent.wakeup" and event.source == "human" and waited >= SHORTEST:
                (self.while_away if waited > AWAY else self.for_a_prompt).add(waited)
            elif event.type == "run.tool_call" and waited >= SHORTEST_MID_TURN:
                self.mid_turn.add(waited)
