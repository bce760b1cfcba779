"""From the moment an escalation is due to its arrival at a consumer, under a steady load."""

import asyncio
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from benchmarks.speed import workload
from benchmarks.speed.backlog import Record, by_topic, check, record_of
from benchmarks.speed.track import WORKER, Track, track
from wakewatch.kafka.reading import reader
from wakewatch.replay.judging import outputs_of
from wakewatch.settings import Settings, UserError
from wakewatch_schemas import decode, topics
from wakewatch_schemas.decoding import decode_output

_STUCK = 0.08
"""Four times the usual share, for enough escalations, and still too few for a storm."""
_SEND_EVERY = 0.02


@dataclass(frozen=True)
class Latency:
    """Delays are in seconds, less the grace."""

    delays: list[float]
    busy: float
    """The share of a core that the worker used."""

    def percentile(self, percent: float) -> float:
        """By nearest rank."""
        return sorted(self.delays)[math.ceil(len(self.delays) * percent / 100) - 1]


async def measure(
    broker: str, issues: int, rate: int, seconds: float, settings: Settings
) -> Latency:
    """Send events as they happen to a worker on the wall clock, and time what it raises."""
    grace, settle = settings.worker.grace, settings.rules.settle
    async with track(broker) as lane:
        with lane.running(WORKER, worker__grace=grace, rules__settle=settle) as worker:
            await worker.until(partial(lane.probe, "/readyz"))
            arrivals: dict[bytes, float] = {}
            listening = asyncio.create_task(_listen(lane, arrivals))
            began, before = time.time(), worker.cpu
            sent = await _send_live(lane, issues, rate, seconds)
            busy = (worker.cpu - before) / (time.time() - began)

            async def judged() -> bool:
                return time.time() > sent_by + grace + 1 and await lane.committed()

            sent_by = time.time()
            await worker.until(judged)
            listening.cancel()
            with suppress(asyncio.CancelledError):
                await listening

    events, end = (decode(record.value) for record in sent), decode(sent[-1].value).time
    raised = (it for it in outputs_of(events, settings) if it.type == "escalation.raised")
    delays = {
        value: arrived - grace - output.time.timestamp()
        for value, arrived in arrivals.items()
        if (output := decode_output(value)).type == "escalation.raised" and output.time <= end
    }
    if not delays:
        raise UserError("no escalation was raised, so there is nothing to time; raise --rate")
    check("wakewatch", {topics.ESCALATIONS: list(delays)}, by_topic(raised))
    return Latency(list(delays.values()), busy)


async def _send_live(lane: Track, issues: int, rate: int, seconds: float) -> list[Record]:
    start = time.time() + 1
    source = workload.events(issues, start, rate, stuck=_STUCK)
    sent: list[Record] = []
    while len(sent) < rate * seconds:
        due = int((time.time() - start) * rate) - len(sent)
        records = list(map(record_of, islice(source, max(0, due))))
        sent += records
        await asyncio.gather(lane.produce(records), asyncio.sleep(_SEND_EVERY))
    return sent


async def _listen(lane: Track, arrivals: dict[bytes, float]) -> None:
    async with reader(lane.kafka, [topics.ESCALATIONS]) as escalations:
        while True:
            for record in await escalations.poll():
                arrivals.setdefault(record.value, time.time())
