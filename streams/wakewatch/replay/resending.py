"""Sending dead letters again: which would only come back, and which have now been mended."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

from wakewatch.core.issues import MAX_BEHIND
from wakewatch.kafka.reading import reader
from wakewatch.kafka.topic_checks import last_pulse
from wakewatch.replay.letters import Letter, read_letters
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas import Event, Rejected, topics
from wakewatch_schemas.cloudevents import decode_record
from wakewatch_schemas.control import Resent

_FIELD = re.compile(r"""["'](id|issue_id)["']\s*:\s*["']?([^"',}]+)""")
"""It finds them in a record that is not JSON, too."""


async def judged_until(kafka: KafkaSettings) -> datetime | None:
    """The workers' clock, at their last pulse."""
    async with reader(kafka, [topics.SUMMARIES]) as source:
        latest = await last_pulse(source)
    return latest[0].time if latest else None


def check_in_time(event: Event, judged_until: datetime | None) -> None:
    """Raises `Rejected` if a worker whose clock is there would."""
    if judged_until and (judged_until - event.time).total_seconds() > MAX_BEHIND:
        clock = judged_until.isoformat(timespec="seconds")
        raise Rejected("too_late", f"over 7 days behind the worker's clock, which is at {clock}")


def check_not_as_late(event: Event, line: str, arrived: datetime, why: str) -> None:
    """Raises `Rejected` unless the event is dated after the one in a letter that was too late."""
    was = None
    with suppress(Rejected):
        was = decode_record(line.encode(), (), arrived.timestamp())
    if was and event.time <= was.time:
        raise Rejected("too_late", why)


class Resending:
    """Pairs events with the letters that they mend, by their ids."""

    def __init__(self, letters: Iterable[Letter], judged_until: datetime | None) -> None:
        self._judged_until = judged_until
        self._by_id: dict[str, list[tuple[str | None, Letter]]] = {}
        self._mended: dict[str, Letter] = {}
        for letter in letters:
            fields = {name: it.strip() for name, it in reversed(_FIELD.findall(letter.to_line()))}
            self._by_id.setdefault(fields.get("id", ""), []).append(
                (fields.get("issue_id"), letter)
            )

    @classmethod
    async def of(cls, kafka: KafkaSettings, cause: str | None = None) -> "Resending":
        """With the letters and the worker's clock as the topics have them now."""
        return cls([it async for it in read_letters(kafka, cause)], await judged_until(kafka))

    def admit(self, event: Event) -> None:
        """Raises `Rejected` for an event that would be too late."""
        check_in_time(event, self._judged_until)
        namesakes = self._by_id.get(event.id, ())
        letters = [it for issue_id, it in namesakes if issue_id in (None, event.issue_id)]
        for late in (it for it in letters if it.why.cause == "too_late"):
            check_not_as_late(event, late.to_line(), late.arrived, late.why.detail)
        self._mended |= {it.origin: it for it in letters}

    def statements(self, by: str) -> Iterator[Resent]:
        """One for each letter that an admitted event has mended."""
        for origin, letter in self._mended.items():
            yield Resent(time=datetime.now(UTC), by=by, origin=origin, arrived=letter.arrived)
