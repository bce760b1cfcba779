"""The issue records of one partition. Quiet ones stay serialised, at a fraction of the memory."""

from collections.abc import Iterator, MutableMapping

import msgspec
from cramjam import snappy

from wakewatch.core import storage
from wakewatch.health.issue import Issue
from wakewatch.health.moment import NEVER
from wakewatch.settings.base import MINUTE

_GENERATION = 20_000
_GENERATION_LASTS = 5 * MINUTE
_DECODER = msgspec.msgpack.Decoder(Issue)


class Packed(MutableMapping[bytes, bytes]):
    """A dictionary that keeps its values compressed, which makes a record a fifth smaller."""

    def __init__(self) -> None:
        self._values: dict[bytes, bytes] = {}

    def __getitem__(self, key: bytes) -> bytes:
        return bytes(snappy.decompress_raw(self._values[key]))

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self._values[key] = bytes(snappy.compress_raw(value))

    def __delitem__(self, key: bytes) -> None:
        del self._values[key]

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def popitem(self) -> tuple[bytes, bytes]:
        """The last item. The inherited method takes the first, which is slower with each call."""
        key, packed = self._values.popitem()
        return key, bytes(snappy.decompress_raw(packed))


class IssueTable:
    """Every record as bytes, behind a cache of live objects in two generations.

    Only an issue with a live run is cached, since only that gets telemetry.
    """

    def __init__(self) -> None:
        self.stored = Packed()
        self.changed: dict[bytes, Issue | None] = {}
        """Put a record here after changing it, or None to delete it."""
        self._young: dict[bytes, Issue] = {}
        self._old: dict[bytes, Issue] = {}
        self._young_since = NEVER

    def get(self, key: bytes) -> Issue | None:
        """The live record."""
        if key in self.changed:
            return self.changed[key]
        issue = self._young.get(key) or self._old.get(key)
        if issue is None and (stored := self.stored.get(key)):
            issue = storage.load(stored, _DECODER)
        return issue

    def save(self, now: float) -> dict[bytes, bytes | None]:
        """Serialise what has changed, and give it."""
        if now >= self._young_since + _GENERATION_LASTS:
            self._age(now)
        saved: dict[bytes, bytes | None] = {}
        for key, issue in self.changed.items():
            if issue is None:
                saved[key] = None
                self.stored.pop(key, None)
            else:
                saved[key] = self.stored[key] = storage.dump(issue)
            self._old.pop(key, None)
            if issue and issue.runs:
                self._young[key] = issue
            else:
                self._young.pop(key, None)
            if len(self._young) > _GENERATION:
                self._age(now)
        self.changed = {}
        return saved

    def _age(self, now: float) -> None:
        self._young, self._old, self._young_since = {}, self._young, now
