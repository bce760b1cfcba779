from tests.support import brokers


def test_a_docker_socket_that_nothing_listens_on_is_no_engine(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/s")
    assert not brokers.docker_answers()
