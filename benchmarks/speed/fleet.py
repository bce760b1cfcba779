"""What the one fleet stage can carry: its own work on the backlog's signals, with no broker."""

import time
from dataclasses import dataclass

from benchmarks.speed.backlog import Backlog
from wakewatch.core import FleetStage, IssueStage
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


def measure(backlog: Backlog) -> Fleet:
    """Time the fleet stage alone on the signals of the measured stretch."""
    issues, fleet = IssueStage(Settings()), FleetStage(Settings())
    for records in (backlog.warm_up, backlog.measured):
        for record in records:
            issues.apply(decode(record.value))
        signals = sorted(issues.take_signals(), key=lambda signal: signal.order)
        bulletins = [
            formats.encode(Signals(signals[start : start + _SIGNALS_IN_A_BATCH]))
            for start in range(0, len(signals), _SIGNALS_IN_A_BATCH)
        ]
        began = time.process_time()
        for bulletin in bulletins:
            _take(fleet, bulletin)
        spent = time.process_time() - began
    return Fleet(len(signals) / spent, backlog.events / len(signals))


def _take(fleet: FleetStage, stored: bytes) -> None:
    bulletin = formats.decode_bulletin(stored)
    assert isinstance(bulletin, Signals)
    for signal in sorted(bulletin.signals, key=lambda signal: signal.order):
        fleet.apply(signal)
    for output in fleet.take_outputs():
        output.to_json()
    fleet.take_changes()
