from contextlib import closing
from uuid import uuid4

import pytest

from tests.support.sources import Tail, ingest_server
from wakewatch.settings import Settings

LIMIT = 2_000_000


@pytest.fixture(scope="session")
def ingest_settings(broker):
    kafka = {"broker": broker, "prefix": f"t{uuid4().hex[:8]}.", "partitions": 2}
    return Settings().changed(kafka=kafka)


@pytest.fixture(scope="session")
def server(ingest_settings):
    """One real `wakewatch ingest`. Each test keeps to an issue of its own."""
    variables = {"MAX_BODY_BYTES": str(LIMIT), "PUBLISH_TIMEOUT": "60"}
    named = {f"WAKEWATCH_INGEST__{key}": value for key, value in variables.items()}
    with ingest_server(ingest_settings, **named) as client:
        yield client


@pytest.fixture
def issue():
    return f"café-{uuid4().hex[:8]}"


@pytest.fixture(scope="session")
def published(ingest_settings):
    with closing(Tail(ingest_settings)) as tail:
        yield tail


@pytest.fixture
def in_kafka(published, issue):
    return lambda: published(issue)
