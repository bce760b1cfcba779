"""Runs the rules over events, with no broker."""

from collections.abc import Callable, Iterable, Iterator

from wakewatch.core import Watchdog
from wakewatch.replay.findings import Findings
from wakewatch.settings import Settings
from wakewatch_schemas import AnyInput, ClockTick, Output, Rejected

Reject = Callable[[str, Rejected], None]
"""Hears of each event that a worker would make a dead letter, as `Intake.reject` does."""


def unheard(origin: str, rejection: Rejected) -> None:
    """The `Reject` of a second pass over the same events."""


def judge(watchdog: Watchdog, event: AnyInput, reject: Reject | None) -> list[Output]:
    """The event's outputs. One that the rules refuse has none, or without `reject` raises."""
    try:
        return watchdog.feed(event)
    except Rejected as rejection:
        if reject is None or isinstance(event, ClockTick):
            raise
        reject(f"event {event.id} of {event.issue_id}", rejection)
        return []


def outputs_of(
    events: Iterable[AnyInput],
    settings: Settings,
    until: float | None = None,
    reject: Reject | None = None,
) -> Iterator[Output]:
    """What a worker would have published. The events must be in `order_of` order."""
    watchdog = Watchdog(settings)
    for event in events:
        yield from judge(watchdog, event, reject)
    yield from watchdog.finish(until)


def review(
    events: Iterable[AnyInput],
    *alternatives: Settings,
    until: float | None = None,
    reject: Reject | None = None,
) -> list[Findings]:
    """The findings under each of the settings, from one pass over events in `order_of` order.

    `reject` hears of what the first of them refuse.
    """
    judges = [
        (Watchdog(settings), Findings(settings.rules.policy, settings)) for settings in alternatives
    ]
    for event in events:
        for number, (watchdog, findings) in enumerate(judges):
            findings.note_outputs(judge(watchdog, event, unheard if number else reject))
            findings.note_event(event)
    for watchdog, findings in judges:
        findings.note_outputs(watchdog.finish(until))
        findings.close(until, watchdog.fleet.fleet_incidents())
    return [findings for _, findings in judges]
