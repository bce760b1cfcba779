"""The follower, between a real PostgreSQL with Paperclip's schema and a real Kafka."""

import asyncio
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

import pytest

from tests.support.paperclip_story import Story, save
from wakewatch.kafka.publisher import publisher
from wakewatch.kafka.reading import reader
from wakewatch.kafka.store import store
from wakewatch.kafka.topics import CURSORS
from wakewatch.platforms.paperclip import follow
from wakewatch.platforms.paperclip.database import connected
from wakewatch_schemas import decode, topics
from wakewatch_schemas.events import order_of

pytestmark = [pytest.mark.server, pytest.mark.kafka]
DAY = 86_400


@pytest.fixture
def story():
    return Story(datetime.now(UTC))


@pytest.fixture
def settings(kafka_settings, tables):
    paperclip = {"database_url": tables.url, "port": 0, "poll_every": 0.1, "overlap": 5}
    return kafka_settings.changed(paperclip=paperclip)


@asynccontextmanager
async def follower(settings):
    """Yields a function that reads until it has caught up."""
    async with (
        publisher(settings.kafka) as out,
        store(settings.kafka, CURSORS) as memory,
        connected(settings.paperclip) as database,
    ):
        made = follow.Follower(settings.paperclip, out, memory)

        async def poll():
            while not await made.poll(database):
                pass

        poll.memory = memory
        yield poll


async def published(settings, kind=""):
    """The events of that kind. None of any kind may have been published twice."""
    async with reader(settings.kafka, topics.INPUTS) as source:
        events = sorted([decode(it.value) async for it in source.to_end()], key=order_of)
    assert len({event.id for event in events}) == len(events)
    return [event for event in events if event.type.startswith(kind)]


async def test_a_run_is_followed_through_its_row_and_across_restarts(settings, tables, story):
    run = story.run(story.issue(-900), -800, status="queued", started_at=None)
    stages = [
        {},
        {"status": "running", "started_at": -700},
        {"last_output_at": -600},
        {"status": "failed", "finished_at": -500},
        {},
    ]
    for stage in stages:
        story.change(run, **stage)
        tables.save(story)
        async with follower(settings) as poll:
            await poll()
            await poll()
    life = [event.type for event in await published(settings, "run.")]
    assert life == ["run.queued", "run.started", "run.heartbeat", "run.finished"]


async def test_a_row_that_commits_later_than_the_overlap_is_not_lost(settings, tables, story):
    issue = story.issue(-60)
    tables.save(story)
    async with follower(settings) as poll:
        await poll()
        with tables.connect() as slow:
            save(slow, "agent_wakeup_requests", [story.wake(issue, story.now(), "slow")])
            began = story.now()
            while story.now() < began + settings.paperclip.overlap + 1:
                await poll()
                await asyncio.sleep(0.5)
            with tables.connect() as quick:
                save(quick, "agent_wakeup_requests", [story.wake(issue, story.now(), "quick")])
            await poll()
        await poll()
    assert [wake.reason for wake in await published(settings, "agent.wakeup")] == ["slow", "quick"]


async def test_what_was_open_before_it_started_is_picked_up(settings, tables, story):
    other = Story(story.start, "ZED")
    story.run(story.issue(-30 * DAY), -30 * DAY)
    story.issue(-30 * DAY, status="done")
    other.log(
        other.issue(-DAY, status="blocked"), -DAY, "issue.updated", "system", status="blocked"
    )
    tables.save(story, other)
    async with follower(settings) as poll:
        await poll()
    told = await published(settings, "issue.updated")
    assert [(it.fleet, it.issue_id, it.status) for it in told] == [
        ("ACM", "ACM-1", "open"),
        ("ZED", "ZED-1", "stranded"),
    ]
    [started] = await published(settings, "run.started")
    assert story.at(-7 * DAY) < started.time < story.at(-5 * DAY)
    assert {it.fleet for it in await published(settings, "source.")} == {"ACM", "ZED"}


async def test_what_is_deleted_or_renamed_is_closed_and_forgotten(settings, tables, story):
    kept, deleted = story.issue(-60), story.issue(-60)
    story.run(deleted, -50)
    tables.save(story)
    async with follower(settings) as poll:
        await poll()
    with tables.connect() as connection:
        connection.execute("delete from heartbeat_runs")
        connection.execute("delete from issues where id = %s", [deleted["id"]])
        save(connection, "issues", [story.change(kept, identifier="NEW-1")])
    async with follower(settings) as poll:
        await poll()
        with tables.connect() as connection:
            connection.execute("delete from issues")
        await poll()
        assert poll.memory.values == {}
    last = {it.issue_id: it.status for it in await published(settings, "issue.updated")}
    assert last == {"ACM-1": "closed", "ACM-2": "closed", "NEW-1": "closed"}
    assert [it.status for it in await published(settings, "run.finished")] == ["cancelled"]
    assert {it.fleet for it in await published(settings, "source.") if it.stopping} == {
        "ACM",
        "NEW",
    }


@pytest.mark.parametrize("survivors", [0, 1])
async def test_a_crash_while_storing_repeats_one_small_batch(settings, tables, story, survivors):
    issue = story.issue(-1000)
    for second in range(350):
        story.wake(issue, second - 900, "issue_continuation_needed")
    tables.save(story)
    async with follower(settings) as poll:
        write, writes = poll.memory.write, []

        async def dying(changes):
            writes.append(changes)
            await write(changes if len(writes) < 3 else dict(list(changes.items())[:survivors]))
            assert len(writes) < 3, "killed"

        poll.memory.write = dying
        with pytest.raises(AssertionError, match="killed"):
            await poll()
    async with follower(settings) as poll:
        await poll()
    async with reader(settings.kafka, [topics.WAKEUPS]) as source:
        wakes = [record.value async for record in source.to_end()]
    assert len(set(wakes)) == 350
    assert len(wakes) <= 350 + 128


async def test_it_rides_out_a_database_outage(settings, tables, story, schema_server):
    async def until_woken(times):
        async with asyncio.timeout(90):
            while len(await published(settings, "agent.wakeup")) < times:
                assert not service.done(), service.exception()

    issue = story.issue(-60)
    story.wake(issue, -30, "before")
    tables.save(story)
    service = asyncio.create_task(follow.run(settings))
    try:
        await until_woken(1)
        await asyncio.to_thread(schema_server.stop)
        await asyncio.to_thread(schema_server.start)
        story.wake(issue, story.now(), "after")
        tables.save(story)
        await until_woken(2)
    finally:
        service.cancel()
        with suppress(asyncio.CancelledError):
            await service
    assert [it.reason for it in await published(settings, "agent.wakeup")] == ["before", "after"]
