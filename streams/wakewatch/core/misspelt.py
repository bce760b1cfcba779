"""An unknown field is ignored, so one that looks like a known field's misspelling is reported."""

import re
from collections import Counter
from contextlib import suppress
from difflib import get_close_matches
from functools import cache, lru_cache
from itertools import islice

import msgspec

from wakewatch.health.moment import as_datetime, derived_id
from wakewatch_schemas import Event, SourceUnread
from wakewatch_schemas.events import INPUT_TYPES

MAX_KINDS = 1000
MAX_UNKNOWN = 16
"""Of one event's fields, that are looked at."""


class Misspelt:
    """Counts by fleet, agent and spelling."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str, str]] = Counter()
        self._changed: dict[tuple[str, str, str], tuple[str, float]] = {}

    def check(self, event: object, given: object, at: float) -> list[SourceUnread]:
        """Note an event and what it was read from: JSON, parsed or not. Gives the new kinds."""
        if not (isinstance(event, Event) and event.type in INPUT_TYPES):
            return []
        if isinstance(given, bytes):
            with suppress(ValueError, RecursionError):
                given = msgspec.json.decode(given)
        if isinstance(given, dict) and "specversion" in given:
            given = given.get("data")
        known, new = _fields(event.type), []
        unknown = (it for it in given if it not in known) if isinstance(given, dict) else ()
        for name in islice(unknown, MAX_UNKNOWN):
            meant = _meant(event.type, name[:64])
            if meant and meant not in event.model_fields_set:
                kind = event.fleet, event.agent_id or "an unnamed agent", name[:64]
                if kind in self._counts or len(self._counts) < MAX_KINDS:
                    self._counts[kind] += 1
                    self._changed[kind] = meant, at
                    new += [self._report(kind, meant, at)] if self._counts[kind] == 1 else []
        return new

    def take(self) -> list[SourceUnread]:
        """The reports that have changed since the last call."""
        changed, self._changed = self._changed, {}
        return [self._report(kind, *latest) for kind, latest in list(changed.items())]

    def _report(self, kind: tuple[str, str, str], meant: str, at: float) -> SourceUnread:
        (fleet, agent, name), count = kind, self._counts[kind]
        return SourceUnread(
            id=derived_id(*kind, count, at),
            time=as_datetime(at),
            fleet=fleet,
            producer=agent,
            what=f"fields named {ascii(name)[:200]}",
            count=count,
            advice=f"Spell it `{meant}`.",
        )


@cache
def _fields(kind: str) -> frozenset[str]:
    return frozenset(INPUT_TYPES[kind].model_fields)


@lru_cache(4096)
def _meant(kind: str, name: str) -> str | None:
    known = {_folded(it): it for it in _fields(kind)}
    return next((known[it] for it in get_close_matches(_folded(name), known, 1, 0.8)), None)


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
