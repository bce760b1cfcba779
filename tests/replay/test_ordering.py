import random
import tracemalloc

from tests.support.recordings import SCENARIOS, events_in, wakeup
from wakewatch.replay.ordering import OrderedEvents
from wakewatch_schemas import from_mapping
from wakewatch_schemas.events import order_of


def test_events_that_went_through_the_disk_come_back_equal_in_order_and_again():
    events = events_in(SCENARIOS / "three-loops-in-a-busy-fleet.jsonl")
    events += [it.model_copy(update={"agent_id": "a repeat"}) for it in events[:50]]
    random.Random(1).shuffle(events)
    with OrderedEvents(budget_bytes=100_000) as ordered:
        for event in events:
            ordered.add(event)
        assert list(ordered) == list(ordered) == sorted(events, key=order_of)
        assert ordered.latest == max(event.time for event in events).timestamp()


def test_memory_does_not_grow_with_the_events():
    def peak(count):
        tracemalloc.start()
        try:
            with OrderedEvents(budget_bytes=2_000_000) as ordered:
                for number in range(count):
                    ordered.add(from_mapping(wakeup(number)))
                assert sum(1 for _ in ordered) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(16_000) < 1.5 * peak(4_000)
