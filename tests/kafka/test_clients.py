import pytest

from tests.support.processes import free_port
from wakewatch.kafka import clients
from wakewatch.settings import UserError
from wakewatch.settings.kafka import KafkaSettings


@pytest.mark.parametrize(
    ("given", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({"tls": True}, "SSL"),
        ({"username": "u"}, "SASL_PLAINTEXT"),
        ({"username": "u", "tls": True}, "SASL_SSL"),
    ],
)
def test_the_settings_choose_the_protocol(given, protocol):
    assert clients.connection_options(KafkaSettings(**given))["security_protocol"] == protocol


def test_a_missing_certificate_names_its_setting(tmp_path):
    with pytest.raises(UserError, match=r"kafka\.ca_file"):
        clients.connection_options(KafkaSettings(ca_file=tmp_path / "absent.pem"))


@pytest.mark.parametrize("client", [clients.producer, clients.consumer, clients.admin])
async def test_no_broker_is_an_error_with_the_address_and_the_way_out(client):
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(clients.KafkaUnreachable, match=f"{address}.*wakewatch broker"):
        async with client(KafkaSettings(broker=address)):
            pass
