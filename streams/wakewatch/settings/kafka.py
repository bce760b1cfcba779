"""How to reach Kafka, and how its topics are laid out."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr

from wakewatch.settings.base import Lower, Section
from wakewatch_schemas.topics import Partitioner

DEFAULT_BROKER = "127.0.0.1:9092"

_Upper = BeforeValidator(lambda value: value.strip().upper() if isinstance(value, str) else value)


class KafkaSettings(Section):
    """The `[kafka]` table."""

    broker: str | None = None
    """HOST:PORT, or several with commas. Unset means 127.0.0.1:9092, which `up` then starts."""
    prefix: str = Field(default="", pattern=r"^[A-Za-z0-9._-]{0,100}$")
    """Put before the name of every topic and consumer group."""
    create_topics: bool = True
    """Create missing topics. When off, `wakewatch topics` prints what to create."""
    partitions: int = Field(default=4, ge=1, le=10_000)
    """Partitions of the input topics, when wakewatch creates them."""
    replication_factor: int | None = Field(default=None, ge=1)
    """Replicas of the topics that wakewatch creates. Unset means 3, or every broker if fewer."""
    partitioner: Annotated[Partitioner, Lower] = "murmur2"
    """The producers' partitioner: `murmur2` (Java, aiokafka) or `crc32` (librdkafka)."""
    tls: bool = False
    """Connect with TLS. Setting `ca_file` or `cert_file` implies it."""
    ca_file: Path | None = None
    """The authorities to trust, in place of the system's."""
    cert_file: Path | None = None
    """A client certificate."""
    key_file: Path | None = None
    """The client certificate's key."""
    sasl_mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], _Upper] = "PLAIN"
    """`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`."""
    username: str | None = None
    """Setting it switches SASL on."""
    password: SecretStr | None = None
    """The SASL password."""

    @property
    def servers(self) -> list[str]:
        """The bootstrap servers."""
        return [server.strip() for server in (self.broker or DEFAULT_BROKER).split(",")]

    def named(self, name: str) -> str:
        """A topic's or a group's name on this cluster."""
        return self.prefix + name
