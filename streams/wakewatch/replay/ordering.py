"""Any number of events, in any order, given back in the order of judgement in bounded memory.

It is an external merge sort, of the events' JSON. Whenever those in hand pass a budget, they are
sorted and written to a temporary file as one run of compressed blocks. Reading merges the runs,
holding one block of each.
"""

import heapq
import marshal
import os
import tempfile
from collections.abc import Callable, Iterator
from itertools import islice
from operator import itemgetter
from typing import IO, Any, Self

import zstandard

from wakewatch.settings import UserError
from wakewatch_schemas import decode
from wakewatch_schemas.events import INPUT_TYPES, AnyInput, order_of

_EVENT_OVERHEAD = 350
"""About how many bytes an event takes in hand, beyond those of its JSON."""
_BLOCK_BYTES = 1 << 15
_READ_AT_ONCE = 256
"""Decoding and judging each go faster in stretches than in turns, in the processor's caches."""

_Stored = tuple[tuple[float, int, str], str, bytes]
_Span = tuple[int, int]
_ORDER = itemgetter(0)


class OrderedEvents:
    """Add the events, then iterate as often as needed. Equals keep the order they came in."""

    def __init__(self, budget_bytes: int = 16 << 20) -> None:
        self.latest: float | None = None
        """The time of the last event in that order, in epoch seconds."""
        self._budget = budget_bytes
        self._held: list[_Stored] = []
        self._held_bytes = 0
        self._count = 0
        self._runs: list[list[_Span]] = []
        self._file: IO[bytes] | None = None
        self._compress = zstandard.ZstdCompressor(level=1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def __len__(self) -> int:
        return self._count

    def add(self, event: AnyInput, size: int = 0) -> None:
        """Keep an event. Its `size` is not needed, as it is kept as JSON."""
        order, raw = order_of(event), event.to_json()
        self._held.append((order, event.type, raw))
        self._count += 1
        if self.latest is None or order[0] > self.latest:
            self.latest = order[0]
        self._held_bytes += len(raw) + _EVENT_OVERHEAD
        if self._held_bytes > self._budget:
            self._spill()

    def __iter__(self) -> Iterator[AnyInput]:
        return self.read(lambda _: None)

    def read(self, stand_in: Callable[[bytes], tuple[Any, float] | None]) -> Iterator[AnyInput]:
        """The events in order. Any for which there is a `stand_in` comes as that."""
        self._held.sort(key=_ORDER)
        merged = heapq.merge(*map(self._run, self._runs), self._held, key=_ORDER)
        readers: dict[str, Callable[[bytes], Any]] = {
            name: model.model_validate_json for name, model in INPUT_TYPES.items()
        }
        while stored := list(islice(merged, _READ_AT_ONCE)):
            yield from [
                plain[0] if (plain := stand_in(raw)) else readers.get(kind, decode)(raw)
                for _, kind, raw in stored
            ]

    def _spill(self) -> None:
        stored = sorted(self._held, key=_ORDER)
        self._held, self._held_bytes = [], 0
        try:
            self._runs.append([self._write(block) for block in _blocks(stored)])
        except OSError as error:
            raise UserError(
                f"cannot sort the events in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None

    def _write(self, block: list[_Stored]) -> _Span:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        start = self._file.tell()
        size = self._file.write(self._compress(marshal.dumps(block)))
        self._file.flush()
        return start, size

    def _run(self, run: list[_Span]) -> Iterator[_Stored]:
        assert self._file
        for start, size in run:
            yield from marshal.loads(self._decompress(os.pread(self._file.fileno(), size, start)))


def _blocks(stored: list[_Stored]) -> Iterator[list[_Stored]]:
    start = size = 0
    for end, (_, _, raw) in enumerate(stored, 1):
        size += len(raw)
        if size >= _BLOCK_BYTES or end == len(stored):
            yield stored[start:end]
            start, size = end, 0
