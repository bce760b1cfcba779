"""Every topic that wakewatch uses, and creating those that are missing."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple
from zlib import crc32

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import InvalidReplicationFactorError, TopicAlreadyExistsError, for_code

from wakewatch.kafka import clients
from wakewatch.settings import UserError
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas import topics

SIGNALS = "wakewatch.signals"
ISSUES_CHANGELOG = "wakewatch.issues-changelog"
FLEET_CHANGELOG = "wakewatch.fleet-changelog"
REROUTED = "wakewatch.rerouted"
DELIVERIES = "wakewatch.deliveries"
CURSORS = "wakewatch.cursors"
DATASOURCE_STATE = "wakewatch.datasource-state"
DATASOURCE_RESULTS = "datasource.results"
DATASOURCE_HEALTH = "datasource.health"
DATASOURCE_PROPOSALS = "datasource.proposals"
DATASOURCE_OVERRIDES = "datasource.overrides"
DATASOURCE_AUDIT = "datasource.audit"

CO_PARTITIONED = (*topics.INPUTS, REROUTED, ISSUES_CHANGELOG)
"""A worker refuses to run unless these have as many partitions as one another."""
NEVER_SPLIT = (SIGNALS, FLEET_CHANGELOG)
"""Or unless these have one."""

_DAY_MS = 86_400_000
_SET_ON_THE_TOPIC = 1


@dataclass(frozen=True)
class Topic:
    """A topic, before its prefix."""

    name: str
    carries: str
    partitions: Literal["inputs", "one"]
    """As many as the input topics have, or a single one."""
    config: dict[str, str]


class Config(NamedTuple):
    """A topic's settings, as the cluster has them."""

    values: dict[str, str]
    own: set[str]
    """Those that are not the cluster's defaults."""


def _kept(days: int) -> dict[str, str]:
    return {"cleanup.policy": "delete", "retention.ms": str(days * _DAY_MS)}


_COMPACTED = {"cleanup.policy": "compact", "segment.ms": str(_DAY_MS)}
# Recovery reads whatever has not been compacted, so a changelog's segments close early.
_CHANGELOG = _COMPACTED | {
    "segment.ms": str(3_600_000),
    "segment.bytes": str(64 * 2**20),
    "min.compaction.lag.ms": str(60_000),
}

TOPICS = {
    topic.name: topic
    for topic in [
        Topic(topics.WAKEUPS, "wakeups", "inputs", _kept(14)),
        Topic(topics.RUNS, "the lives of runs", "inputs", _kept(14)),
        Topic(topics.TELEMETRY, "signs of life, spend and issue changes", "inputs", _kept(14)),
        Topic(topics.HEALTH, "changes of health", "inputs", _kept(14)),
        Topic(topics.ESCALATIONS, "incidents raised and resolved", "one", _kept(90)),
        Topic(topics.COMMANDS, "the supervisor's commands", "one", _kept(14)),
        Topic(topics.VERDICTS, "how runs really ended", "inputs", _kept(14)),
        Topic(topics.AUDIT, "the supervisor's decisions", "one", _kept(90)),
        Topic(topics.SUMMARIES, "the present state of each issue", "inputs", _COMPACTED),
        Topic(topics.CONTROL, "acknowledgements, silences, the kill switch", "one", _COMPACTED),
        Topic(topics.DEAD_LETTERS, "rejected records", "one", _kept(14)),
        Topic(REROUTED, "records passed to their issue's partition", "inputs", _kept(14)),
        Topic(SIGNALS, "what issues tell the fleet stage", "one", _kept(14)),
        Topic(ISSUES_CHANGELOG, "the issue table", "inputs", _CHANGELOG),
        Topic(FLEET_CHANGELOG, "the fleet table", "one", _CHANGELOG),
        Topic(DELIVERIES, "what has been delivered where", "one", _COMPACTED),
        Topic(CURSORS, "how far each follower has read", "one", _COMPACTED),
        Topic(DATASOURCE_STATE, "what is known of each data source", "one", _COMPACTED),
        Topic(DATASOURCE_RESULTS, "every check of a data source", "one", _kept(14)),
        Topic(DATASOURCE_HEALTH, "changes of a data source's state", "one", _kept(90)),
        Topic(DATASOURCE_PROPOSALS, "repair proposals", "one", _kept(90)),
        Topic(DATASOURCE_OVERRIDES, "endpoint overrides", "one", _kept(90)),
        Topic(DATASOURCE_AUDIT, "who changed which data source, and why", "one", _kept(365)),
    ]
}


def topic_config(kafka: KafkaSettings, name: str, replicas: int | None) -> dict[str, str]:
    """The topic's settings on this cluster. `replicas` is None where it is not known yet."""
    config = dict(TOPICS[name].config)
    if kafka.max_retention and "retention.ms" in config:
        longest = int(kafka.max_retention * 1000)
        config["retention.ms"] = str(min(int(config["retention.ms"]), longest))
    # Kafka's own default is 1, with which a write that it has confirmed may be on one disk only.
    majority = replicas // 2 + 1 if replicas and replicas >= 3 else None
    if in_sync := kafka.min_insync_replicas or majority:
        if replicas and in_sync > replicas:
            raise UserError(f"kafka.min_insync_replicas is {in_sync}, of only {replicas} replicas")
        config["min.insync.replicas"] = str(in_sync)
    return {key: value for key, value in config.items() if not kafka.omits(key)}


async def ensure_topics(kafka: KafkaSettings, names: Iterable[str]) -> dict[str, int]:
    """Create those of the topics that are missing, and give each one's partition count."""
    wanted = list(names)
    async with clients.admin(kafka) as admin:
        counts = await partition_counts(admin, kafka)
        missing = [name for name in wanted if name not in counts]
        if missing and not kafka.create_topics:
            raise UserError(
                f"missing topics: {', '.join(map(kafka.named, missing))}. kafka.create_topics is "
                "off, so create them as `wakewatch topics` prints them. If they exist, the ACLs "
                "hide them: it prints those too."
            )
        if missing:
            width = next((counts[it] for it in topics.INPUTS if it in counts), kafka.partitions)
            await _create(admin, kafka, missing, width)
            counts = await _once_visible(admin, kafka, wanted)
    return {name: counts[name] for name in wanted}


async def partition_counts(admin: AIOKafkaAdminClient, kafka: KafkaSettings) -> dict[str, int]:
    """The partition count of each of our topics that exists."""
    ours = {kafka.named(name): name for name in TOPICS}
    # Asking for a missing topic by name would have a lax broker create it, with its own defaults.
    present = [name for name in await admin.list_topics() if name in ours]
    described = await admin.describe_topics(present) if present else []
    return {ours[it["topic"]]: len(it["partitions"]) for it in described if it["partitions"]}


async def configs_of(
    admin: AIOKafkaAdminClient, kafka: KafkaSettings, names: Iterable[str]
) -> dict[str, Config]:
    """The settings of those of the topics that we have the right to see."""
    ours = {kafka.named(name): name for name in names}
    wanted = dict.fromkeys(["cleanup.policy", "retention.ms", "max.message.bytes"])
    resources = [ConfigResource(ConfigResourceType.TOPIC, name, wanted) for name in ours]
    responses = await admin.describe_configs(resources) if resources else []
    return {
        ours[name]: Config(
            {key: value for key, value, *_ in entries if value},
            {key for key, _, _, source, *_ in entries if source == _SET_ON_THE_TOPIC},
        )
        for response in responses
        for _, _, _, name, entries in response.resources
        if entries
    }


def uncompacted(configs: Mapping[str, Config]) -> list[str]:
    """Those of the topics that are stores, and that the broker would delete from by age."""
    return [
        name
        for name, config in configs.items()
        if TOPICS[name].config["cleanup.policy"] == "compact"
        and "delete" in config.values.get("cleanup.policy", "")
    ]


def summary_partition(key: bytes, width: int) -> int:
    """By key, so that a summary stays on its partition when its issue moves to another."""
    return crc32(key) % width


async def _create(
    admin: AIOKafkaAdminClient, kafka: KafkaSettings, names: list[str], width: int
) -> None:
    for _ in range(300):
        if await _try_to_create(admin, kafka, names, width):
            return
        await asyncio.sleep(0.1)
    raise clients.KafkaUnreachable("Kafka answers, but has no broker that is ready to hold topics")


async def _try_to_create(
    admin: AIOKafkaAdminClient, kafka: KafkaSettings, names: list[str], width: int
) -> bool:
    """A broker that has only just started, or has been paused, answers before it counts itself."""
    if not (brokers := len((await admin.describe_cluster())["brokers"])):
        return False
    replicas = kafka.replication_factor or min(3, brokers)
    response = await admin.create_topics(
        [
            NewTopic(
                kafka.named(name),
                num_partitions=width if TOPICS[name].partitions == "inputs" else 1,
                replication_factor=replicas,
                topic_configs=topic_config(kafka, name, replicas),
            )
            for name in names
        ]
    )
    for name, code, message in response.topic_errors:
        too_few = code == InvalidReplicationFactorError.errno and "broker" in (message or "")
        if too_few and replicas <= brokers:
            return False  # They have become fewer since they were counted.
        if code not in (0, TopicAlreadyExistsError.errno):
            raise UserError(
                f"cannot create topic {name}: {message or for_code(code).__name__}. Create it as "
                "`wakewatch topics` prints it, and set kafka.create_topics = false. For a setting "
                "that the cluster refuses, see kafka.omit_topic_config and kafka.max_retention."
            )
    return True


async def _once_visible(
    admin: AIOKafkaAdminClient, kafka: KafkaSettings, names: list[str]
) -> dict[str, int]:
    for _ in range(300):
        counts = await partition_counts(admin, kafka)
        if all(name in counts for name in names):
            return counts
        await asyncio.sleep(0.1)
    raise UserError("the topics were created, but the broker does not list them yet; try again")
