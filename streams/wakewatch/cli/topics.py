"""`wakewatch topics`."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer

from wakewatch.cli.options import AsJson, Broker, Config, settings_from
from wakewatch.serving.logs import configure_logs
from wakewatch.settings import Settings
from wakewatch.settings.kafka import KafkaSettings

app = typer.Typer()


@app.command()
def topics(
    config: Config = None,
    broker: Broker = None,
    as_json: AsJson = False,
    create: Annotated[bool, typer.Option("--create", help="Create the missing topics.")] = False,
    repartition: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=10_000,
            metavar="N",
            help="With the workers stopped: give the inputs N partitions, and move each issue's "
            "state to where kafka.partitioner now puts its events.",
        ),
    ] = None,
) -> None:
    """Print every topic, setting, group and ACL that wakewatch needs of Kafka."""
    settings = settings_from(config, broker)
    configure_logs()
    if create:
        _create(settings.changed(kafka={"create_topics": True}).kafka)
    if repartition:
        _repartition(settings, repartition)
    if not (create or repartition):
        _print(settings.kafka, as_json)


def _create(kafka: KafkaSettings) -> None:
    from wakewatch.kafka.topics import TOPICS, ensure_topics

    widths = asyncio.run(ensure_topics(kafka, TOPICS))
    _table(["TOPIC", "PARTITIONS"], ((kafka.named(name), n) for name, n in widths.items()))


def _repartition(settings: Settings, width: int) -> None:
    from wakewatch.runtime.repartition import repartition

    moved = asyncio.run(repartition(settings, width))
    print(f"The inputs have {width} partitions, and {moved:,} records moved. Start the workers.")


def _print(kafka: KafkaSettings, as_json: bool) -> None:
    from wakewatch.runtime.requirements import needed_acls, needed_groups, needed_topics

    topics, groups, acls = needed_topics(kafka), needed_groups(kafka), needed_acls(kafka)
    if as_json:
        kinds: dict[str, list[Any]] = {"topic": topics, "group": groups, "acl": acls}
        for kind, needs in kinds.items():
            for need in needs:
                print(json.dumps({"kind": kind} | asdict(need)))
        return
    _table(
        ["TOPIC", "PARTITIONS", "REPLICAS", "CARRIES", "SETTINGS"],
        (
            (it.name, it.partitions, it.replicas or "up to 3", it.carries, _pairs(it.config))
            for it in topics
        ),
    )
    print()
    _table(["GROUP", "PATTERN", "USED BY"], ((it.name, it.pattern, it.used_by) for it in groups))
    print()
    _table(
        ["ACL FOR", "RESOURCE", "NAME", "PATTERN", "OPERATIONS"],
        ((it.used_by, it.resource, it.name, it.pattern, ", ".join(it.operations)) for it in acls),
    )


def _pairs(config: dict[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in config.items())


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns, never cut or wrapped, as they are to be copied from."""
    lines = [headings, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
