import asyncio
from contextlib import suppress
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from wakewatch.serving import retrying
from wakewatch.serving.retrying import keep_trying


@pytest.fixture
def waits(monkeypatch):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    return waits


def failing(*errors):
    left = list(errors)

    async def attempt():
        if left:
            raise left.pop(0)
        return "done"

    return attempt


async def test_waits_double_up_to_a_limit_and_each_error_is_told(waits):
    errors, told = [OSError(n) for n in range(5)], []
    grouped = ExceptionGroup("", [ExceptionGroup("", errors[-1:])])
    attempt = failing(*errors[:-1], grouped)
    assert await keep_trying(attempt, on=(OSError,), failed=told.append) == "done"
    assert (told, waits) == (errors, [0.25, 0.5, 1, 2, 2])


async def test_after_a_steady_attempt_the_waits_start_short_again(waits, monkeypatch):
    monkeypatch.setattr(retrying, "_STEADY_SECONDS", -1)
    await keep_trying(failing(*[OSError()] * 3), on=(OSError,), failed=str)
    assert waits == [0.25] * 3


async def test_an_outage_hides_no_bug_that_came_with_it():
    with pytest.raises(ExceptionGroup):
        await keep_trying(
            failing(ExceptionGroup("", [OSError(), KeyError()])), on=(OSError,), failed=str
        )


async def test_an_inner_tasks_crash_or_cancellation_is_no_shutdown(waits):
    attempts = [failing(asyncio.CancelledError()), failing(OSError()), failing()]

    async def attempt():
        async with asyncio.TaskGroup() as tasks:
            task = tasks.create_task(attempts.pop(0)())
        return task.result()

    assert await keep_trying(attempt, on=(Exception,), failed=str) == "done"


@pytest.mark.parametrize("errors", [[OSError()], []], ids=["fails", "succeeds"])
async def test_a_shutdown_ends_it_whatever_the_attempt_makes_of_it(errors):
    started = asyncio.Event()

    async def attempt():
        with suppress(asyncio.CancelledError):
            started.set()
            await asyncio.Future()
        return await failing(*errors)()

    task = asyncio.create_task(keep_trying(attempt, on=(OSError,), failed=pytest.fail))
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


def test_an_outage_is_logged_once_and_so_is_the_next_one(monkeypatch):
    times, trouble = iter([100, 102, 130, 900]), retrying.Trouble("cannot listen")
    monkeypatch.setattr(retrying, "time", SimpleNamespace(monotonic=times.__next__))
    with capture_logs() as logged:
        for _ in range(4):
            trouble.note(OSError("refused"))
    assert [it["error"] for it in logged] == ["refused", "refused"]
