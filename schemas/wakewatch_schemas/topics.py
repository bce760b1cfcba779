"""Topic names, before any prefix, and how a key chooses its partition."""

import zlib
from typing import Literal

WAKEUPS = "agent.wakeups"
RUNS = "agent.runs"
TELEMETRY = "agent.telemetry"
INPUTS = (WAKEUPS, RUNS, TELEMETRY)

HEALTH = "agent.health"
ESCALATIONS = "agent.escalations"
COMMANDS = "agent.commands"
VERDICTS = "agent.verdicts"
AUDIT = "agent.audit"
SUMMARIES = "agent.summaries"
CONTROL = "agent.control"
DEAD_LETTERS = "agent.dead-letters"

Partitioner = Literal["murmur2", "crc32"]
"""`murmur2` is the default of Java's client and of aiokafka, and `crc32` is librdkafka's."""


def partition_for(key: bytes, partitions: int, partitioner: Partitioner = "murmur2") -> int:
    """The partition that a producer with that partitioner chooses for the key."""
    digest = _murmur2(key) & 0x7FFFFFFF if partitioner == "murmur2" else zlib.crc32(key)
    return digest % partitions


def _murmur2(data: bytes) -> int:
    """Austin Appleby's MurmurHash2, with Kafka's seed."""
    multiplier, mask = 0x5BD1E995, 0xFFFFFFFF
    digest = 0x9747B28C ^ len(data)
    whole = len(data) & ~3
    for start in range(0, whole, 4):
        word = int.from_bytes(data[start : start + 4], "little") * multiplier & mask
        digest = (digest * multiplier ^ (word ^ word >> 24) * multiplier) & mask
    if tail := data[whole:]:
        digest = (digest ^ int.from_bytes(tail, "little")) * multiplier & mask
    digest = (digest ^ digest >> 13) * multiplier & mask
    return digest ^ digest >> 15
