"""Each drill has a short form, which the suite runs, and a long one, which `soak` runs."""

import os
import random

import pytest

from tests.faults.rig import Rig

LONG = bool(os.environ.get("WAKEWATCH_SOAK"))


@pytest.fixture
def size():
    """Chooses between the short form's value and the long form's."""
    return lambda short, long: long if LONG else short


@pytest.fixture
def seed():
    return int(os.environ.get("WAKEWATCH_SOAK_SEED", "1"))


@pytest.fixture
def chance(seed):
    return random.Random(seed)


@pytest.fixture
def settings(kafka_settings):
    return kafka_settings.changed(
        worker={"clock": "events", "session_timeout": 6, "interval": 0.1},
        kafka={"partitions": 3},
        supervisor={"stage": "all"},
    )


@pytest.fixture
def rig(settings, tmp_path):
    with Rig(settings, tmp_path) as rig:
        yield rig


@pytest.fixture
def report(record_property):
    """Notes what a drill did, for the long form's summary."""

    def note(tally=None, **facts):
        for name, value in (facts | (vars(tally) if tally else {})).items():
            record_property(name, value)

    return note
