"""The fixture of format version 1: every topic that a worker reads, as a worker left it.

`python -m tests.faults.format_1 HOST:PORT` wrote it, and refuses to write it again. A new format
gets a fixture of its own beside this one.
"""

import gzip
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import msgspec

from tests.faults import oracle, workload
from tests.faults.rig import Rig
from tests.faults.workload import end_of
from wakewatch.kafka.topics import SIGNALS
from wakewatch.runtime.names import CHANGELOGS, LANES
from wakewatch.settings import Settings
from wakewatch_schemas import IssueUpdated, topics
from wakewatch_schemas.decoding import decode

PATH = Path(__file__).with_name("format-1.msgpack.gz")
PARTITIONS = 2


class Fixture(msgspec.Struct):
    records: list[tuple[str, int, int, bytes | None, bytes | None]]
    """Topic, partition, offset, key and value."""
    incidents: set[str]
    """Those that had been raised."""
    judged: float
    """How far the fleet stage had got."""
    earlier: list
    later: list
    until: float


@contextmanager
def restored(settings, folder):
    """A rig whose topics hold the fixture's records, at the offsets that its bookmarks name."""
    fixture = msgspec.msgpack.decode(gzip.decompress(PATH.read_bytes()), type=Fixture)
    fixture.earlier, fixture.later = (
        list(map(decode, it)) for it in (fixture.earlier, fixture.later)
    )
    with Rig(settings.changed(kafka={"partitions": PARTITIONS}), folder) as rig:
        rig.produce(_with_gaps_filled(fixture.records))
        yield rig, fixture


def _with_gaps_filled(records):
    """Where a transaction's marker was, a bulletin that says nothing keeps the offsets in step."""
    nothing = b"\1" + msgspec.msgpack.encode({"type": "watermarks", "times": {}})
    position = 0
    for topic, partition, offset, key, value in records:
        if topic == SIGNALS:
            yield from [(topic, {"value": nothing})] * (offset - position)
            position = offset + 1
        yield topic, {"partition": partition, "key": key, "value": value}


def write(broker):
    assert not PATH.exists(), "a released format's fixture never changes"
    settings = Settings().changed(
        kafka={"broker": broker, "prefix": f"t{uuid4().hex[:8]}.", "partitions": PARTITIONS},
        worker={"clock": "events", "grace": "1h"},
        supervisor={"stage": "all"},
    )
    wanted = ("seesaw", "continuation-loop", "failed-once", "quota", "never-starts", "parked")
    paths = [path for path in workload.SCENARIOS if any(word in path.stem for word in wanted)]
    stories = (workload.moved(path, workload.START, f"{n}.", "f") for n, path in enumerate(paths))
    events = sorted((event for story in stories for event in story), key=workload.order_of)
    earlier = next(workload.slices(events, 2))
    closing = {
        "fleet": "f",
        "time": events[-1].time.timestamp() + 1,
        "status": "closed",
        "by": "human",
    }
    issues = sorted({event.issue_id for event in events})
    events += [IssueUpdated(id=f"close-{it}", issue_id=it, **closing) for it in issues]
    with TemporaryDirectory() as folder, Rig(settings, Path(folder)) as rig:
        worker = rig.start()
        rig.send(earlier)
        rig.finish(earlier[-20].time.timestamp())  # The last events are stored as still waiting.
        worker.stop()
        raised = map(msgspec.json.decode, oracle.published(rig, topics.ESCALATIONS)[0])
        fixture = Fixture(
            [
                (topic, it.partition(), it.offset(), it.key(), it.value())
                for topic in (*LANES, SIGNALS, *CHANGELOGS)
                for it in rig.records(topic)
            ],
            {it["incident_id"] for it in raised},
            rig.judged(),
            [event.to_json() for event in earlier],
            [event.to_json() for event in events[len(earlier) :]],
            end_of(events),
        )
    PATH.write_bytes(gzip.compress(msgspec.msgpack.encode(fixture), mtime=0))


if __name__ == "__main__":
    write(sys.argv[1])
