"""A single-node Apache Kafka on loopback, run from its Maven Central artifacts."""

from wakewatch.kafka.broker.local import DEFAULT_PORT, LocalBroker, default_directory, free_port

__all__ = ["DEFAULT_PORT", "LocalBroker", "default_directory", "free_port"]
