import pytest

from tests.web.rigs import FedBoard, LiveBoard


@pytest.fixture
def fed():
    return FedBoard()


@pytest.fixture
def live(kafka_settings, tmp_path):
    with LiveBoard(kafka_settings, tmp_path) as board:
        yield board
