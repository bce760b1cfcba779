"""The stream processor as a service: its probes, and one session after another."""

import asyncio
import gc
import time
from contextlib import suppress

import structlog
from aiokafka import errors

from wakewatch.kafka.clients import KafkaUnreachable
from wakewatch.runtime import layout, metrics
from wakewatch.runtime.progress import Progress
from wakewatch.runtime.session import Session, StartOver
from wakewatch.serving.http import serve
from wakewatch.serving.probes import probe_app
from wakewatch.settings import Settings, UserError

log = structlog.get_logger()

_FIRST_CONTACT_SECONDS = 20.0
"""For how long a broker that has never answered is taken to be starting, not to be misnamed."""
_FAREWELL_SECONDS = 10.0
_PASSING = (errors.KafkaError, KafkaUnreachable, StartOver, OSError)
_FORBIDDEN = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.ClusterAuthorizationFailedError,
)


async def run(settings: Settings) -> None:
    """Judge until cancelled. Kafka's failures are ridden out; any other ends the process."""
    # A fetch makes many thousands of objects and no cycles; looking for cycles each 700 is waste.
    gc.set_threshold(100_000, 10, 100)
    worker = settings.worker
    progress, stopping = Progress(worker.stall_after), asyncio.Event()
    probes = probe_app(progress.unhealthy, progress.unready)
    serving = asyncio.create_task(serve(probes, worker.host, worker.port))
    working = asyncio.create_task(_work(settings, progress, stopping))
    try:
        done, _ = await asyncio.wait([serving, working], return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        stopping.set()
        await asyncio.wait([working], timeout=_FAREWELL_SECONDS if not progress.unready() else 0)
        working.cancel()
        serving.cancel()
        await asyncio.gather(working, serving, return_exceptions=True)


async def _work(settings: Settings, progress: Progress, stopping: asyncio.Event) -> None:
    give_up_at: float | None = time.monotonic() + _FIRST_CONTACT_SECONDS
    while not stopping.is_set():
        try:
            widths = await layout.prepare(settings.kafka)
            give_up_at = None
            await Session(settings, widths, progress).run(stopping)
        except _FORBIDDEN as error:
            raise UserError(
                f"Kafka refused the worker: {error}. `wakewatch topics` prints the ACLs it needs."
            ) from None
        except _PASSING as error:
            if isinstance(error, KafkaUnreachable) and give_up_at and time.monotonic() > give_up_at:
                raise
            why = str(error) or "Kafka did not answer in time"
            if isinstance(error, KafkaUnreachable):
                log.warning("waiting for Kafka", cause=why)
            else:
                log.warning("starting over from what Kafka has stored", cause=why)
                metrics.RESTARTS.inc()
            progress.failed(why)
            with suppress(TimeoutError):
                await asyncio.wait_for(
                    stopping.wait(), min(5, 0.1 * 2 ** min(progress.failures, 6))
                )
