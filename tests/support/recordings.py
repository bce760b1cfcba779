"""Files of events, and what a topic holds."""

import json
from pathlib import Path

from wakewatch.kafka.reading import reader
from wakewatch_schemas import decode
from wakewatch_schemas.events import order_of

SCENARIOS = Path(__file__).parent.parent / "scenarios"


def events_in(path):
    return sorted(map(decode, path.read_bytes().splitlines()), key=order_of)


def as_lines(*records):
    """JSON Lines. A record that is text already stays as it is."""
    return "".join(f"{it if isinstance(it, str) else json.dumps(it)}\n" for it in records)


def wakeup(number, **fields):
    """A valid event, that many seconds into a day in the past."""
    known = {"id": f"w{number}", "type": "agent.wakeup", "time": 1772409600 + number}
    return known | {"issue_id": "ACM-1"} | fields


async def records_on(kafka, *topics):
    async with reader(kafka, topics) as source:
        return [record async for record in source.to_end()]
