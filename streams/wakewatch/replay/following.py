"""Follows one output topic, as `tail` and the demo do."""

from collections import OrderedDict
from collections.abc import AsyncGenerator

from aiokafka import ConsumerRecord
from rich.text import Text

from wakewatch.kafka.reading import reader
from wakewatch.replay.layout import Entry
from wakewatch.replay.narration import tell_output
from wakewatch.serving.terminal import printable, stamp
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas import Output

_REMEMBERED = 100_000


async def records_of(
    kafka: KafkaSettings, *names: str, follow: bool, only_new: bool = False
) -> AsyncGenerator[ConsumerRecord, None]:
    """The topics' records. A copy, as a crash can leave, of a recent record is dropped."""
    recent: OrderedDict[int, None] = OrderedDict()

    def is_new(record: ConsumerRecord) -> bool:
        known = (identity := hash((record.key, record.value, *record.headers))) in recent
        recent[identity] = None
        if len(recent) > _REMEMBERED:
            recent.popitem(last=False)
        return not known

    async with reader(kafka, names) as source:
        if only_new:
            await source.consumer.seek_to_end()
        async for record in source.to_end():
            if is_new(record):
                yield record
        while follow:
            for record in filter(is_new, await source.poll()):
                yield record


def output_entry(output: Output, *, date: bool = True, reason: bool = True) -> Entry:
    """An output as a line, with its reason below."""
    whose = getattr(output, "identifier", None) or getattr(output, "issue_id", None)
    headline, why = tell_output(output)
    time = stamp(output.time, date=date)
    heading = Text.assemble(
        (printable(whose or f"fleet {output.fleet}", 60), "bold"), "  ", headline
    )
    return Entry(Text(time, "dim"), heading, why * reason, indent=len(time) + 2)
