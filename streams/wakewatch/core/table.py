"""The issue records of one partition. Quiet ones stay serialised, at a fraction of the memory."""

import msgspec

from wakewatch.core import storage
from wakewatch.health.issue import Issue

_GENERATION = 20_000
_DECODER = msgspec.msgpack.Decoder(Issue)


class IssueTable:
    """Every record as bytes, behind a cache of live objects in two generations."""

    def __init__(self) -> None:
        self.stored: dict[bytes, bytes] = {}
        self.changed: dict[bytes, Issue | None] = {}
        """Put a record here after changing it, or None to delete it."""
        self._young: dict[bytes, Issue] = {}
        self._old: dict[bytes, Issue] = {}

    def get(self, key: bytes) -> Issue | None:
        """The live record."""
        if key in self.changed:
            return self.changed[key]
        issue = self._young.get(key) or self._old.get(key)
        if issue is None and (stored := self.stored.get(key)):
            issue = storage.load(stored, _DECODER)
        return issue

    def save(self) -> dict[bytes, bytes | None]:
        """Serialise what has changed, and give it."""
        saved: dict[bytes, bytes | None] = {}
        for key, issue in self.changed.items():
            if issue is None:
                saved[key] = None
                for place in (self.stored, self._young, self._old):
                    place.pop(key, None)
                continue
            saved[key] = self.stored[key] = storage.dump(issue)
            self._young[key] = issue
            if len(self._young) > _GENERATION:
                self._young, self._old = {}, self._young
        self.changed = {}
        return saved
