"""The board through an outage of a broker of its own."""

import asyncio

import pytest

from tests.support.processes import eventually
from wakewatch.kafka.broker import LocalBroker
from wakewatch.settings import Settings
from wakewatch.web import board as module
from wakewatch_schemas.control import Acknowledgement

pytestmark = [pytest.mark.kafka, pytest.mark.server]


def test_it_keeps_its_picture_says_so_and_then_reads_on(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "STALL_SECONDS", 3)
    said = Acknowledgement(incident_id="i", by="on-call", time=1e9)

    async def story(kafka):
        board = module.Board(Settings().changed(kafka={"broker": kafka.address, "partitions": 1}))
        following = asyncio.create_task(board.follow())

        async def until(cause):
            await asyncio.to_thread(eventually, lambda: board.freshness.cause == cause, 120, cause)

        await until("no_worker")
        async with board.writing() as control:
            await control.say(said)
        before = board.picture

        await asyncio.to_thread(kafka.stop)
        await asyncio.to_thread(eventually, lambda: board.picture.contact.trouble)
        assert (board.freshness.cause, board.picture.controls.seen("i")) == ("broker", True)
        with pytest.raises(module.Unavailable, match="nothing was changed"):
            async with board.writing():
                pass

        await asyncio.to_thread(kafka.start)
        await asyncio.to_thread(eventually, lambda: board.picture is not before)
        assert board.picture.controls.acknowledgements == {"i": said}
        await until("no_worker")
        following.cancel()
        await asyncio.wait([following])

    with LocalBroker(tmp_path) as kafka:
        asyncio.run(story(kafka))
