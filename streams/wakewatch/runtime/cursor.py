"""How far one partition of a topic has been read, so that each record counts exactly once."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from aiokafka import ConsumerRecord

from wakewatch.runtime.formats import Bookmark


class Fetched(NamedTuple):
    """One partition's share of a fetch."""

    records: list[ConsumerRecord]
    position: int
    """The next offset to fetch. Transaction markers and compaction leave gaps before it."""


class Cursor:
    """Records are judged in time order, not offset order, so one offset cannot describe progress.

    After a restart, reading resumes at the first record that was still waiting, and passes over
    those behind it that had been judged.
    """

    def __init__(self, bookmark: Bookmark | None = None) -> None:
        bookmark = bookmark or Bookmark()
        self.position = bookmark.resume
        self.read = bookmark.read
        self.end: int | None = None
        """The partition's end offset, when last asked."""
        self._owed = {offset for span in bookmark.owed for offset in range(*span)}

    @property
    def lag(self) -> int:
        """How many offsets are left to fetch."""
        return max(0, (self.end or 0) - self.position)

    def rewind(self) -> None:
        """Forget all that was read."""
        self.position = self.read = 0
        self._owed.clear()

    def take(self, fetched: Fetched) -> list[ConsumerRecord]:
        """Move past the fetch, and give those of its records that have yet to count."""
        records, read, owed = fetched.records, self.read, self._owed
        if self.position < read:
            records = [it for it in records if it.offset >= read or it.offset in owed]
            self._owed = {offset for offset in owed if offset >= fetched.position}
        self.position = fetched.position
        self.read = max(read, fetched.position)
        return records

    def bookmark(self, waiting: Iterable[int]) -> Bookmark:
        """What to store, given the offsets that were taken and are not judged yet."""
        return Bookmark(self.read, list(_spans(sorted(self._owed.union(waiting)))))


def _spans(offsets: list[int]) -> Iterator[tuple[int, int]]:
    """Ascending offsets as ranges. Within one, an offset less its place in the list is constant."""
    places, start = range(len(offsets)), 0
    while start < len(offsets):
        stop = bisect_right(places, offsets[start] - start, start, key=lambda it: offsets[it] - it)
        yield offsets[start], offsets[stop - 1] + 1
        start = stop
