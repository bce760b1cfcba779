"""Fixtures that every folder of tests may use."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import uuid4

import pytest
from hypothesis import settings as hypothesis_settings

from tests.support import brokers
from wakewatch.settings import Settings, UserError

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes(config):
    """Start one broker before the workers, which find it in their environment."""
    if config.getoption("markexpr").startswith("not kafka"):
        return
    held = ExitStack()
    config.add_cleanup(held.close)
    with suppress(UserError):  # then the tests that need a broker say why there is none
        os.environ[brokers.VARIABLE] = held.enter_context(brokers.shared_broker())


@pytest.fixture(scope="session")
def shared():
    """The reference data that sits beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared, which is not part of the repository")
    return folder


@pytest.fixture(scope="session")
def broker():
    """HOST:PORT of a real Apache Kafka."""
    with brokers.shared_broker() as address:
        yield address


@pytest.fixture
def kafka_settings(broker):
    """Default settings on that broker, with topics that no other test shares."""
    kafka = {"broker": broker, "prefix": f"t{uuid4().hex[:8]}.", "partitions": 2}
    return Settings().changed(kafka=kafka)
