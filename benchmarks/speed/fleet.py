"""What the one fleet stage can carry: its own work on the backlog's signals, with no broker."""

import time
from dataclasses import dataclass
from statistics import median

from benchmarks.speed.backlog import Backlog, Record
from wakewatch.core import FleetStage, IssueStage
from wakewatch.health.signals import Signal
from wakewatch.runtime import formats
from wakewatch.runtime.formats import Signals
from wakewatch.settings import Settings
from wakewatch_schemas import decode

_SIGNALS_IN_A_BATCH = 5000


@dataclass(frozen=True)
class Fleet:
    """The fleet stage on that backlog."""

    rate: float
    """Signals per CPU second: decoded, applied in order, and their changes serialised."""
    events_per_signal: float


def measure(backlog: Backlog, rounds: int = 1) -> Fleet:
    """Time the fleet stage alone on the signals of the measured stretch. The median counts."""
    issues = IssueStage(Settings())
    warm_up, measured = _signals(issues, backlog.warm_up), _signals(issues, backlog.measured)
    spent = []
    for _ in range(rounds):
        fleet = FleetStage(Settings())
        _seconds(fleet, warm_up)
        spent.append(_seconds(fleet, measured))
    return Fleet(len(measured) / median(spent), backlog.events / len(measured))


def _signals(issues: IssueStage, records: list[Record]) -> list[Signal]:
    for record in records:
        issues.apply(decode(record.value))
    return sorted(issues.take_signals(), key=lambda signal: signal.order)


def _seconds(fleet: FleetStage, signals: list[Signal]) -> float:
    bulletins = [
        formats.encode(Signals(signals[start : start + _SIGNALS_IN_A_BATCH]))
        for start in range(0, len(signals), _SIGNALS_IN_A_BATCH)
    ]
    began = time.process_time()
    for bulletin in bulletins:
        _take(fleet, bulletin)
    return time.process_time() - began


def _take(fleet: FleetStage, stored: bytes) -> None:
    bulletin = formats.decode_bulletin(stored)
    assert isinstance(bulletin, Signals)
    for signal in sorted(bulletin.signals, key=lambda signal: signal.order):
        fleet.apply(signal)
    for output in fleet.take_outputs():
        output.to_json()
    fleet.take_changes()
