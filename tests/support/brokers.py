"""The one Apache Kafka that a run of the tests shares."""

import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from wakewatch.kafka.broker import LocalBroker

VARIABLE = "WAKEWATCH_TEST_BROKER"
IMAGE = "confluentinc/cp-kafka:7.9.0"


@contextmanager
def shared_broker():
    """HOST:PORT of the broker in the variable, else of a container, else of the local broker.

    The value `local` chooses the local broker without asking Docker.
    """
    chosen = os.environ.get(VARIABLE)
    if chosen and chosen != "local":
        yield chosen
    elif not chosen and docker_answers():
        with _container() as container:
            yield container.get_bootstrap_server()
    else:
        with TemporaryDirectory(prefix="wakewatch-kafka-") as folder:
            broker = LocalBroker(Path(folder))
            broker.start()
            try:
                yield broker.address
            finally:
                broker.kill()  # closing thousands of partitions cleanly is slow, and of no use


def docker_answers():
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


def _container():
    from testcontainers.community.kafka import KafkaContainer

    return (
        KafkaContainer(IMAGE)
        .with_kraft()
        .with_env("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false")
        .with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
    )
