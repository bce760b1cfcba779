"""Decodes records as a worker would, keeps the good ones, and says why for each of the others."""

import time
from collections.abc import Callable, Sequence

from wakewatch.core.misspelt import Misspelt
from wakewatch.replay.ordering import OrderedEvents
from wakewatch_schemas import Rejected
from wakewatch_schemas.cloudevents import decode_record
from wakewatch_schemas.decoding import check_not_future
from wakewatch_schemas.events import Event
from wakewatch_schemas.fields import zoneless_times


class Intake:
    """Fills `events`. Each rejection, and the first time with no zone, goes to `complain`."""

    def __init__(self, events: OrderedEvents, complain: Callable[[str], None]) -> None:
        self.admit: Callable[[Event], object] = lambda _: None
        """Raises `Rejected` for an event that the rules would refuse."""
        self.events = events
        self.misspelt = Misspelt()
        self.rejected = 0
        self._complain = complain
        self._zoneless_before: int | None = zoneless_times.get()

    def offer(
        self,
        origin: str,
        raw: bytes | None,
        headers: Sequence[tuple[str, bytes]] = (),
        arrival: float | None = None,
    ) -> None:
        """Take one record. Without an `arrival`, the future starts at the wall clock."""
        try:
            event = decode_record(raw, headers, arrival)
            if isinstance(event, Event):
                check_not_future(event, time.time() if arrival is None else arrival)
                self.admit(event)
        except Rejected as rejection:
            self.reject(origin, rejection)
        else:
            self.events.add(event)
            for report in self.misspelt.check(event, raw, event.time.timestamp()):
                self._complain(f"note: {origin}: {report.what} are ignored. {report.advice}")
        if self._zoneless_before not in (None, zoneless_times.get()):
            self._zoneless_before = None
            self._complain(f"note: times with no zone are read as UTC (the first is at {origin})")

    def reject(self, origin: str, rejection: Rejected) -> None:
        """Count a fault, and say it."""
        self.reject_line(f"{origin}: {rejection}")

    def reject_line(self, line: str, records: int = 1) -> None:
        """The same, for a fault that is already worded and may cover several records."""
        self.rejected += records
        self._complain(line)
