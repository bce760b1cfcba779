"""`POST /v1/events`, on the real command and a real broker."""

import gzip
import json

import pytest
from cloudevents.core.bindings import http
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent

from tests.ingest.conftest import LIMIT

pytestmark = pytest.mark.kafka


def wakeup(issue, number=1, **changes):
    fields = {"id": f"w{number}", "type": "agent.wakeup", "time": "2026-03-02T09:15:00Z"}
    return fields | {"issue_id": issue} | changes


def test_one_event_is_in_kafka_when_the_answer_comes(server, issue, in_kafka):
    response = server.post("/v1/events", json=wakeup(issue))
    assert response.status_code == 200
    assert response.json()["results"] == [{"status": "accepted", "id": "w1"}]
    assert [event.id for event in in_kafka()] == ["w1"]
    assert 'wakewatch_ingest_events_total{route="/v1/events"}' in server.get("/metrics").text


def test_each_event_of_a_batch_has_its_own_result(server, issue, in_kafka):
    batch = [
        wakeup(issue, 1),
        wakeup(issue, 2, type="agent.wakeip"),
        wakeup(issue, 3, time="2999-01-01T00:00:00Z"),
        wakeup(issue, 4, reason="x" * 600_000),
        wakeup(issue, 5, type="supervisor.switched", enabled=True),
        "text",
        wakeup(issue, 7),
    ]
    response = server.post("/v1/events", json=batch)
    assert response.status_code == 207
    causes = [result.get("cause") for result in response.json()["results"]]
    assert causes[1:-1] == [
        "unknown_type",
        "future_time",
        "too_large",
        "unknown_type",
        "invalid_json",
    ]
    assert [event.id for event in in_kafka()] == ["w1", "w7"]
    assert server.post("/v1/events", json=batch[1]).status_code == 422


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_json_lines_is_a_batch(server, issue, encoding):
    lines = [json.dumps(wakeup(issue, 1)), "", "{broken", json.dumps(wakeup(issue, 2))]
    body = gzip.compress("\r\n".join(lines).encode(encoding))
    answer = server.post("/v1/events", content=body, headers={"Content-Encoding": "gzip"}).json()
    assert [it["status"] for it in answer["results"]] == ["accepted", "rejected", "accepted"]


def test_cloudevents_in_every_mode(server, issue, in_kafka):
    def event(number):
        attributes = {"id": str(number), "source": "/ci", "type": "run.started", "subject": issue}
        return CloudEvent(attributes, {"run_id": "r1"})

    messages = [http.to_binary(event(1), JSONFormat()), http.to_structured(event(2), JSONFormat())]
    requests = [{"content": it.body, "headers": it.headers} for it in messages]
    batch = b"[%s,%s]" % (JSONFormat().write(event(3)), JSONFormat().write(event(4)))
    headers = {"Content-Type": "application/cloudevents-batch+json; charset=UTF-8"}
    for request in [*requests, {"content": batch, "headers": headers}]:
        assert server.post("/v1/events", **request).status_code == 200
    assert [it.id for it in in_kafka()] == ["/ci 1", "/ci 2", "/ci 3", "/ci 4"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        (b"", {}, 400, "invalid_json"),
        (b'{\n"id": "w1",\n}', {}, 400, "line 3"),
        (b"[" * 5000, {}, 400, "too_deep"),
        (b" " * (LIMIT + 1), {}, 413, "limit"),
        (gzip.compress(b" " * 20 * LIMIT), {"Content-Encoding": "gzip"}, 413, "decompressed"),
        (gzip.compress(b"[]")[:-4], {"Content-Encoding": "gzip"}, 400, "gzip"),
        (b"[]", {"Content-Encoding": "br"}, 415, "gzip"),
        (json.dumps([{}] * 10_001), {}, 413, "10,000"),
        (b"[]", {"Origin": "https://elsewhere.example"}, 403, "another site"),
        (b"[]", {"Host": "rebound.example"}, 403, "token"),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_a_request_is_refused_whole_with_its_cause(server, body, headers, status, words):
    response = server.post("/v1/events", content=body, headers=headers)
    assert response.status_code == status
    assert words in response.json()["detail"]
