"""The one loop that waits out an outage, and what a service says of itself meanwhile."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, wait_exponential

_STEADY_SECONDS = 60.0
"""An attempt that lasted this long was no part of the last outage, so the waits start short."""

_Result = TypeVar("_Result")
log = structlog.get_logger()


async def keep_trying(
    attempt: Callable[[], Awaitable[_Result]],
    *,
    on: tuple[type[Exception], ...],
    failed: Callable[[BaseException], object],
    longest_wait: float = 2.0,
) -> _Result:
    """Call `attempt` until it returns, with doubling waits after each error of the kinds in `on`.

    `failed` is told of each such error, and gives up by raising.
    """
    began = 0.0
    now = asyncio.get_running_loop().time

    async def timed() -> _Result:
        nonlocal began
        began = now()
        return await _in_own_task(attempt())

    def after(state: RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        assert error is not None
        failed(errors_in(error)[0])
        if now() - began > _STEADY_SECONDS:
            state.attempt_number = 1

    return await AsyncRetrying(
        retry=retry_if_exception(lambda error: all(isinstance(it, on) for it in errors_in(error))),
        wait=wait_exponential(0.25, max=longest_wait),
        after=after,
    )(timed)


async def _in_own_task(attempt: Awaitable[_Result]) -> _Result:
    """Tell a shutdown from a failure. The task keeps the attempt's own cancellations apart."""
    caller = asyncio.current_task()
    assert caller
    cancellations = caller.cancelling()
    try:
        result = await asyncio.ensure_future(attempt)
    except (Exception, asyncio.CancelledError) as error:
        if caller.cancelling() > cancellations:
            raise asyncio.CancelledError from error  # even if cleaning up raised something else
        if isinstance(error, asyncio.CancelledError):
            raise RuntimeError("a cancellation escaped from an inner task") from error
        raise
    if caller.cancelling() > cancellations:
        raise asyncio.CancelledError  # which the attempt has swallowed
    return result


def errors_in(error: BaseException) -> list[BaseException]:
    """The error itself, or those in a group of them, however deeply it is nested."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in errors_in(inner)]
    return [error]


class Trouble:
    """Why a service cannot work just now. Called, it is that service's readiness probe."""

    def __init__(self, warning: str, problem: str | None = "not connected to Kafka") -> None:
        self.problem = problem
        self._warning = warning
        self._noted_at = 0.0

    def __call__(self) -> str | None:
        return self.problem

    def note(self, error: BaseException) -> None:
        """Log the error, unless it has just been noted."""
        problem = str(error) or f"it has stopped answering ({type(error).__name__})"
        now = time.monotonic()
        if problem != self.problem or now - self._noted_at > _STEADY_SECONDS:
            log.warning(self._warning, error=problem)
        self.problem, self._noted_at = problem, now
