"""The doctor's checks of the settings and of Kafka, and running those of the other parts."""

import asyncio
import stat
import tomllib
from collections.abc import Awaitable, Sequence
from pathlib import Path

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.conn import collect_hosts
from aiokafka.errors import KafkaError

from wakewatch.cli.deliver import destinations_from
from wakewatch.deliver.checks import check_destinations, check_memory
from wakewatch.destination import Destination, Finding
from wakewatch.kafka import clients
from wakewatch.kafka.broker.java import find_java
from wakewatch.kafka.topics import DELIVERIES, ISSUES_CHANGELOG, TOPICS, partition_counts
from wakewatch.platforms.opencode.api import connected
from wakewatch.serving.http import is_loopback
from wakewatch.settings import Settings, UserError
from wakewatch.settings.kafka import KafkaSettings
from wakewatch.settings.loading import read_text
from wakewatch_schemas import topics

PATIENCE = 60.0
CONNECT_TIMEOUT = 5.0
_SECRET_KEYS = {"password", "secret", "token", "api_key", "database_url"}


async def check_everything(settings: Settings, path: Path | None) -> list[Finding]:
    """Every finding. The checks run side by side, and none that fails hides another."""
    findings = [*_check_file(path), *_check_tokens(settings)]
    try:
        destinations = destinations_from(settings)
    except UserError as error:
        return [*findings, Finding("destinations", "failed", str(error), "Correct the settings.")]
    checks: dict[str, Awaitable[list[Finding]]] = {"broker": _check_kafka(settings, destinations)}
    if settings.paperclip.database_url or settings.paperclip.hand_off_to:
        from wakewatch.platforms.paperclip.checks import check

        checks["paperclip"] = check(settings)
    if settings.opencode.url:
        checks["OpenCode"] = _check_opencode(settings)
    checks["destinations"] = check_destinations(settings, destinations)
    results = await asyncio.gather(*(_contained(*it) for it in checks.items()))
    return findings + [finding for result in results for finding in result]


async def _contained(subject: str, check: Awaitable[list[Finding]]) -> list[Finding]:
    try:
        return await asyncio.wait_for(check, PATIENCE)
    except TimeoutError:
        detail = f"no answer within {PATIENCE:.0f} s"
    except (UserError, KafkaError) as error:
        detail = str(error)
    return [Finding(subject, "failed", detail, "Check its settings, and the server's own log.")]


def _check_file(path: Path | None) -> list[Finding]:
    if path is None:
        mend = "Write one with `wakewatch init`, or name yours with --config."
        return [Finding("settings", "warning", "no settings file, so the defaults apply", mend)]
    findings = [Finding("settings", "ok", f"{path} is valid")]
    if path.stat().st_mode & stat.S_IROTH and _holds_secrets(tomllib.loads(read_text(path))):
        detail = f"{path} holds secrets, and every user of this machine can read it"
        findings.append(Finding("credentials", "warning", detail, f"Run: chmod 600 {path}"))
    return findings


def _holds_secrets(table: dict[str, object]) -> bool:
    return any(
        key.lower() in {*_SECRET_KEYS, "slack"} or (isinstance(it, dict) and _holds_secrets(it))
        for key, it in table.items()
    )


def _check_tokens(settings: Settings) -> list[Finding]:
    """A server that listens off loopback refuses to start without its token."""
    servers = {
        "web": (settings.web.host, settings.web.token or settings.web.token_file),
        "ingest": (settings.ingest.host, settings.ingest.token),
    }
    return [
        Finding(
            "credentials",
            "failed",
            f"{table}.host is {host}, which the network can reach, and there is no token",
            f"Set {table}.token, or WAKEWATCH_{table.upper()}__TOKEN.",
        )
        for table, (host, token) in servers.items()
        if not (is_loopback(host) or token)
    ]


async def _check_opencode(settings: Settings) -> list[Finding]:
    async with connected(settings.opencode) as server:
        for directory in settings.opencode.directories or [""]:
            await server.busy(directory or None)
    return [Finding("OpenCode", "ok", f"{settings.opencode.url} lets us read")]


async def _check_kafka(settings: Settings, destinations: Sequence[Destination]) -> list[Finding]:
    kafka, address = settings.kafka, ", ".join(settings.kafka.servers)
    if not await _listens(kafka):
        mend = "Start it, or correct kafka.broker. With none named, `wakewatch up` starts its own."
        down = Finding("broker", "failed", f"nothing listens at {address}", mend)
        return [down if kafka.broker else _check_local_broker()]
    try:
        async with clients.admin(kafka) as admin:
            counts = await partition_counts(admin, kafka)
            findings = [Finding("broker", "ok", f"Kafka answers at {address}")]
            if kafka.username:
                findings.append(Finding("credentials", "ok", f"Kafka accepts {kafka.username}"))
            findings += _check_topics(kafka, counts, await _uncompacted(admin, kafka, counts))
    except clients.KafkaUnreachable:
        detail = f"something listens at {address}, but does not let us in as Kafka"
        mend = "Check tls, ca_file, sasl_mechanism, username and password under [kafka]."
        return [Finding("credentials", "failed", detail, mend)]
    if destinations and DELIVERIES in counts and topics.CONTROL in counts:
        findings += await check_memory(settings, destinations)
    return findings


async def _listens(kafka: KafkaSettings) -> bool:
    try:
        hosts = collect_hosts(kafka.servers)
    except ValueError:
        raise UserError("kafka.broker should be HOST:PORT, with no scheme") from None
    for host, port, _ in hosts:
        try:
            _, writer = await asyncio.wait_for(asyncio.open_connection(host, port), CONNECT_TIMEOUT)
        except (OSError, OverflowError, UnicodeError):
            continue
        writer.close()
        return True
    return False


def _check_local_broker() -> Finding:
    try:
        java = find_java()
    except UserError as error:
        return Finding("broker", "failed", "none is named, and none can be started", str(error))
    return Finding("broker", "ok", f"none is named, so `wakewatch up` will start one with {java}")


async def _uncompacted(
    admin: AIOKafkaAdminClient, kafka: KafkaSettings, counts: dict[str, int]
) -> list[str]:
    """The topics that are stores, and that the broker would nevertheless delete from by age."""
    resources = [
        ConfigResource(ConfigResourceType.TOPIC, kafka.named(name), {"cleanup.policy": None})
        for name in counts
        if TOPICS[name].config["cleanup.policy"] == "compact"
    ]
    responses = await admin.describe_configs(resources) if resources else []
    return [
        name
        for response in responses
        for _, _, _, name, entries in response.resources
        if any(entry[0] == "cleanup.policy" and entry[1] != "compact" for entry in entries)
    ]


def _check_topics(
    kafka: KafkaSettings, counts: dict[str, int], uncompacted: list[str]
) -> list[Finding]:
    problems = []
    missing = [kafka.named(name) for name in TOPICS if name not in counts]
    if missing and not kafka.create_topics:
        detail = f"kafka.create_topics is off, and these are missing: {', '.join(missing)}"
        problems.append((detail, "Create them as `wakewatch topics` prints them."))
    alike = {name: n for name, n in counts.items() if name in (*topics.INPUTS, ISSUES_CHANGELOG)}
    if len(set(alike.values())) > 1:
        sizes = ", ".join(f"{kafka.named(name)} has {n}" for name, n in sorted(alike.items()))
        mend = "Give them all the same number, or start afresh under a new kafka.prefix."
        problems.append((f"partitions differ: {sizes}", mend))
    for name in uncompacted:
        mend = (
            f"Run: kafka-configs.sh --bootstrap-server {kafka.servers[0]} --alter --topic {name} "
            "--add-config cleanup.policy=compact"
        )
        problems.append((f"{name} is not compacted, so Kafka will delete live state", mend))
    if problems:
        return [Finding("topics", "failed", detail, mend) for detail, mend in problems]
    rest = f"; the other {len(missing)} are created when first used" if missing else ""
    return [Finding("topics", "ok", f"{len(counts)} exist{rest}")]
