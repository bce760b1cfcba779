"""A request to stop is never lost, at whatever moment it finds a client."""

import asyncio
from collections.abc import Coroutine
from itertools import count

import pytest

from wakewatch.kafka.lease import Lease
from wakewatch.kafka.store import store
from wakewatch.kafka.topics import DELIVERIES

pytestmark = pytest.mark.kafka


class CancelledAt(Coroutine):
    """The coroutine, with its task cancelled as it begins its n-th wait."""

    def __init__(self, wait, coroutine):
        self._waits_left = wait
        self._coroutine = coroutine

    def send(self, value):
        waited_for = self._coroutine.send(value)
        self._waits_left -= 1
        if self._waits_left == 0:
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        return waited_for

    def throw(self, *error):
        return self._coroutine.throw(*error)

    def __await__(self):
        raise NotImplementedError


async def test_whatever_a_service_waits_for_a_cancellation_ends_it(kafka_settings):
    async def work():
        async with store(kafka_settings.kafka, DELIVERIES) as records:
            await Lease(records, "ours").acquire()

    await work()
    lost = []
    for wait in count(1):
        task = asyncio.create_task(CancelledAt(wait, work()))
        await asyncio.wait([task])
        if not task.cancelling():
            break
        if not task.cancelled():
            lost.append(wait)
    assert wait > 10, "it came to its end only after many waits"
    assert lost == []
