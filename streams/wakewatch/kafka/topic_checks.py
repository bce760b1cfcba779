"""What `wakewatch doctor` says of the topics, and of the worker's pulse on them."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition

from wakewatch.destination import Finding
from wakewatch.kafka.reading import Reader, reader
from wakewatch.kafka.topics import (
    CO_PARTITIONED,
    NEVER_SPLIT,
    TOPICS,
    Config,
    summary_partition,
    topic_config,
    uncompacted,
)
from wakewatch.settings import Settings
from wakewatch.settings.base import spell_duration
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas import topics
from wakewatch_schemas.summaries import Pulse, summary_key

_PULSE = summary_key("pulse")
_PULSE_WITHIN = 20_000
"""The pulse is sought among so many of its partition's last records."""


def check_topics(
    settings: Settings, counts: Mapping[str, int], configs: Mapping[str, Config]
) -> list[Finding]:
    """Given the partition count and the settings of each topic that exists."""
    kafka = settings.kafka
    missing = [kafka.named(name) for name in TOPICS if name not in counts]
    findings = [*_check_widths(kafka, counts), *_check_configs(settings, counts, configs)]
    if missing and not kafka.create_topics:
        detail = f"kafka.create_topics is off, and these are missing: {', '.join(missing)}"
        findings.insert(0, _failed(detail, "Create them as `wakewatch topics` prints them."))
    rest = f"; the other {len(missing)} are created when first used" if missing else ""
    if not any(it.status == "failed" for it in findings):
        findings.insert(0, Finding("topics", "ok", f"{len(counts)} exist{rest}"))
    return findings


def _check_widths(kafka: KafkaSettings, counts: Mapping[str, int]) -> Iterator[Finding]:
    alike = {name: n for name, n in counts.items() if name in CO_PARTITIONED}
    if len(set(alike.values())) > 1:
        sizes = ", ".join(f"{kafka.named(name)} has {n}" for name, n in sorted(alike.items()))
        mend = f"Stop the workers, and run: wakewatch topics --repartition {max(alike.values())}"
        yield _failed(f"partitions differ: {sizes}", mend)
    for name, count in counts.items():
        if TOPICS[name].partitions == "one" and count > 1:
            yield Finding(
                "topics",
                "failed" if name in NEVER_SPLIT else "warning",
                f"{kafka.named(name)} has {count} partitions, and needs one to keep its order",
                "Create it again as `wakewatch topics` prints it.",
            )


def _check_configs(
    settings: Settings, counts: Mapping[str, int], configs: Mapping[str, Config]
) -> Iterator[Finding]:
    kafka = settings.kafka

    def alter(name: str, change: str) -> str:
        return (
            f"Run: kafka-configs.sh --bootstrap-server {kafka.servers[0]} --alter --topic "
            f"{kafka.named(name)} --add-config {change}"
        )

    if hidden := [kafka.named(name) for name in counts if name not in configs]:
        detail = f"compaction and retention cannot be checked on {', '.join(hidden)}"
        mend = "Allow DescribeConfigs on them, as `wakewatch topics` prints it."
        yield Finding("topics", "warning", detail, mend)
    for name in uncompacted(configs):
        detail = f"{kafka.named(name)} is not compacted, so Kafka will delete live state"
        yield _failed(detail, alter(name, "cleanup.policy=compact"))
    for name, config in configs.items():
        named, wanted = kafka.named(name), topic_config(kafka, name, None).get("retention.ms")
        values = config.values
        if "retention.ms" in TOPICS[name].config and "compact" in values.get("cleanup.policy", ""):
            detail = f"{named} is compacted, so Kafka will delete all but each key's last record"
            yield _failed(detail, alter(name, "cleanup.policy=delete"))
        elif wanted and 0 <= (kept := int(values.get("retention.ms", -1))) < int(wanted):
            detail = f"{named} keeps records for {_spell(kept)}, and not {_spell(int(wanted))}"
            mend = alter(name, f"retention.ms={wanted}")
            narrow = name in topics.INPUTS and counts[name] < kafka.partitions
            if narrow and "retention.ms" not in config.own:
                detail += f", and has {counts[name]} of {kafka.partitions} partitions"
                mend += f"\nThen run: wakewatch topics --repartition {kafka.partitions}"
                yield _failed(f"{detail}, as if a producer had created it", mend)
            else:
                yield Finding("topics", "warning", detail, mend)
        if 0 < (most := int(values.get("max.message.bytes", 0))) < settings.worker.max_record_bytes:
            detail = f"{named} takes records of {most:,} bytes, less than worker.max_record_bytes"
            mend = alter(name, f"max.message.bytes={settings.worker.max_record_bytes}")
            yield Finding("topics", "warning", detail, f"{mend}\nOr lower that setting.")


async def last_pulse(source: Reader) -> tuple[Pulse, int] | None:
    """From a reader of the summaries: the latest pulse, and when it was written, in ms."""
    consumer, latest = source.consumer, None
    places = sorted(consumer.assignment())
    place = places[summary_partition(_PULSE, len(places))]
    consumer.assign([place])
    consumer.seek(place, max(0, (await consumer.end_offsets([place]))[place] - _PULSE_WITHIN))
    async for record in source.to_end():
        with suppress(ValueError):
            if record.key == _PULSE:
                latest = Pulse.model_validate_json(record.value), record.timestamp
    return latest


async def check_pulse(settings: Settings, counts: Mapping[str, int]) -> list[Finding]:
    """Whether a worker is judging, and can see. Nothing is said before one has ever run."""
    kafka = settings.kafka
    if not {topics.SUMMARIES, *topics.INPUTS} <= counts.keys():
        return []
    async with reader(kafka, [topics.SUMMARIES]) as source:
        if (latest := await last_pulse(source)) is None:
            return []
        pulse, written = latest
        if (age := time.time() - written / 1000) > settings.web.stale_after:
            detail = f"none has reported for {spell_duration(round(age))}"
            mend = "Start one. If it has stopped by itself, the end of its log says why."
            if await _has_input_since(source.consumer, kafka, counts, written):
                return [Finding("worker", "failed", f"{detail}, and events are waiting", mend)]
            return [Finding("worker", "warning", detail, mend)]
    blind = [
        Finding("worker", "failed", f"it cannot see: {it.cause}", it.message)
        for it in pulse.blind_spots
    ]
    if pulse.stopped:
        detail = "it has stopped, and none has taken over yet"
        return [*blind, Finding("worker", "warning", detail, "Start one.")]
    return blind or [Finding("worker", "ok", "it is judging")]


async def _has_input_since(
    consumer: AIOKafkaConsumer, kafka: KafkaSettings, counts: Mapping[str, int], since: int
) -> bool:
    places = [TopicPartition(kafka.named(it), n) for it in topics.INPUTS for n in range(counts[it])]
    return any((await consumer.offsets_for_times(dict.fromkeys(places, since))).values())


def _failed(detail: str, mend: str) -> Finding:
    return Finding("topics", "failed", detail, mend)


def _spell(milliseconds: int) -> str:
    return spell_duration(milliseconds / 1000)
