"""When each case next needs a look."""

import asyncio
import heapq
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from math import inf

LONGEST_SLEEP = 1.0
"""The wall clock can jump, as it does when a laptop wakes, so no sleep trusts it for longer."""


class Agenda:
    """Keys by due time. Those that are due together come in the order in which they were added."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._due: dict[str, float] = {}
        self._heap: list[tuple[float, int, str]] = []
        self._order = count()
        self._changed = asyncio.Event()

    def add(self, key: str, due: float = 0.0) -> None:
        """Look at the key by then. By default it goes before everything that has a time."""
        if due < self._due.get(key, inf):
            self._due[key] = due
            heapq.heappush(self._heap, (due, next(self._order), key))
            self._changed.set()

    async def next(self) -> str:
        """Wait for a key to fall due, and take it off the agenda."""
        await asyncio.sleep(0)  # a long run of due keys must not starve the other tasks
        while True:
            while self._heap and self._heap[0][0] <= self._clock():
                due, _, key = heapq.heappop(self._heap)
                if self._due.get(key) == due:
                    del self._due[key]
                    return key
            wait = self._heap[0][0] - self._clock() if self._heap else inf
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(wait, LONGEST_SLEEP)):
                    await self._changed.wait()
