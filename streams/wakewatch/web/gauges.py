"""Points the board's gauges at a board, so that a scrape reads the picture as it is then."""

from functools import partial
from typing import get_args

from wakewatch.web import metrics
from wakewatch.web.api.views import Attention, attention_of, silences_in_force
from wakewatch.web.board import Board
from wakewatch.web.issues import STATES
from wakewatch_schemas.outputs import Severity, State


def watch(board: Board) -> None:
    """Every series exists from the start, at zero if need be."""

    def total(state: State, field: str) -> float:
        return float(getattr(board.picture.issues.tallies[state], field))

    def incidents(severity: Severity, attention: Attention) -> float:
        return sum(
            incident.latest.severity == severity and attention_of(board, incident) == attention
            for incident in board.picture.incidents.open.values()
        )

    metrics.FRESH.set_function(lambda: board.freshness.fresh)
    metrics.SILENCES.set_function(lambda: len(silences_in_force(board)))
    metrics.KILL_SWITCH.set_function(lambda: board.picture.controls.stopped)
    for state in STATES:
        metrics.ISSUES.labels(state).set_function(partial(total, state, "issues"))
        metrics.SPEND.labels(state).set_function(partial(total, state, "cost_usd"))
        metrics.TOKENS.labels(state).set_function(partial(total, state, "tokens"))
    for severity in get_args(Severity):
        for attention in get_args(Attention):
            gauge = metrics.INCIDENTS.labels(severity, attention)
            gauge.set_function(partial(incidents, severity, attention))
