"""Keeps the simulated fleet going on the wall clock, and shows what a worker says of it."""

import asyncio
import time

from rich.console import Console

from wakewatch.kafka.publisher import publisher
from wakewatch.replay.demo.simulation import simulated_events
from wakewatch.replay.following import output_entry, records_of
from wakewatch.replay.narration import is_routine
from wakewatch.settings import Settings
from wakewatch_schemas import EscalationRaised, decode_output, topics


async def play(settings: Settings, out: Console) -> None:
    """Run until cancelled. Needs a worker on the wall clock."""
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(_send(settings))
        published = records_of(settings.kafka, topics.HEALTH, topics.ESCALATIONS, follow=True)
        async for record in published:
            if not is_routine(output := decode_output(record.value)):
                why = isinstance(output, EscalationRaised)
                out.print(output_entry(output, date=False, reason=why))


async def _send(settings: Settings) -> None:
    async with publisher(settings.kafka) as fleet:
        for event in simulated_events(time.time()):
            await asyncio.sleep(event.time.timestamp() - time.time())
            await fleet.publish([event])
