"""Seeded input for the harness: the labelled scenarios, laid over one another."""

import json
import random
from datetime import UTC, datetime
from functools import cache
from itertools import groupby
from pathlib import Path

from wakewatch_schemas.decoding import from_mapping
from wakewatch_schemas.events import order_of
from wakewatch_schemas.fields import read_time

SCENARIOS = sorted((Path(__file__).parent.parent / "scenarios").glob("*.jsonl"))
START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
HOUR = 3600


@cache
def _lines(path):
    return [json.loads(line) for line in path.read_text().splitlines() if line.strip()]


def moved(path, start, tag, fleet):
    """A scenario that begins at `start`, with issues, agents and runs of its own."""
    shift = round(start - min(read_time(line["time"]).timestamp() for line in _lines(path)))
    for line in _lines(path):
        fields = line | {"fleet": fleet}
        for name in ("time", "waiting_until"):
            if line.get(name):
                fields[name] = datetime.fromtimestamp(
                    read_time(line[name]).timestamp() + shift, UTC
                )
        for name in ("id", "issue_id", "agent_id", "run_id"):
            if line.get(name):
                fields[name] = f"{tag}{line[name]}"
        yield from_mapping(fields)


def every_scenario():
    """Each scenario once, all at the same time, each as a fleet of its own."""
    events = (
        it for n, path in enumerate(SCENARIOS) for it in moved(path, START, f"{n}.", path.stem)
    )
    return sorted(events, key=order_of)


def mixed(seed, stories, start=START, hours=20):
    """That many scenarios, in three fleets, beginning at random within the hours, cut off after."""
    chance = random.Random(seed)
    end = start + (hours + 3) * HOUR
    paths = []
    while len(paths) < stories:
        paths += chance.sample(SCENARIOS, len(SCENARIOS))
    events = [
        event
        for n, path in enumerate(paths[:stories])
        for event in moved(path, start + chance.uniform(0, hours * HOUR), f"{n}.", f"f{n % 3}")
        if event.time.timestamp() < end
    ]
    return sorted(events, key=order_of)


def end_of(events):
    """A time by which the events have had their consequences."""
    return events[-1].time.timestamp() + 3 * HOUR


def slices(events, count):
    """About that many runs of the events, in order. Events of one moment stay together."""
    size, current = len(events) / count, []
    for _, moment in groupby(events, key=lambda event: event.time):
        current += moment
        if len(current) >= size:
            yield current
            current = []
    if current:
        yield current
