"""CloudEvents on Kafka, as the official SDK writes them."""

import base64
import json
from datetime import UTC, datetime

import pytest
from cloudevents.core.bindings import kafka
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from cloudevents.v1 import kafka as older_kafka
from cloudevents.v1.http import CloudEvent as OlderCloudEvent
from hypothesis import given
from hypothesis import strategies as st

from wakewatch_schemas import Rejected, RunFinished, Wakeup
from wakewatch_schemas.cloudevents import decode_record
from wakewatch_schemas.decoding import MAX_BYTES

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)
ENVELOPE = {"id": "1", "source": "/ci", "type": "agent.wakeup", "subject": "ACM-2"}


def by_sdk(mode):
    def write(data, **attributes):
        event = CloudEvent(ENVELOPE | {"time": NOON} | attributes, data)
        message = mode(event, JSONFormat())
        return message.value, list(message.headers.items())

    return write


def by_older_sdk(mode):
    def write(data, **attributes):
        usual = {"time": NOON.isoformat(), "datacontenttype": "application/json"}
        message = mode(OlderCloudEvent(ENVELOPE | usual | attributes, data))
        value = message.value.encode() if isinstance(message.value, str) else message.value
        return value, list(message.headers.items())

    return write


@pytest.fixture(
    params=[
        by_sdk(kafka.to_binary),
        by_sdk(kafka.to_structured),
        by_older_sdk(older_kafka.to_binary),
        by_older_sdk(older_kafka.to_structured),
    ],
    ids=["binary", "structured", "older-binary", "older-structured"],
)
def record(request):
    return request.param


def structured(**changes):
    envelope = ENVELOPE | {"specversion": "1.0", "time": NOON.isoformat()} | changes
    return json.dumps(envelope).encode(), [("Content-Type", b"Application/CloudEvents+JSON")]


def test_the_envelope_and_the_data_make_one_event(record):
    data = {"status": "failed", "error": "café closed"}
    event = decode_record(*record(data, type="com.acme.run.finished", runid="r1", fleet="eu"))
    assert event == RunFinished(
        id="/ci 1", time=NOON, issue_id="ACM-2", run_id="r1", fleet="eu", **data
    )


def test_an_event_needs_no_data(record):
    assert decode_record(*record(None)) == Wakeup(id="/ci 1", time=NOON, issue_id="ACM-2")


def test_the_data_is_more_exact_than_the_envelope(record):
    event = decode_record(*record({"issue_id": "ACM-9", "time": "2026-03-01T00:00:00Z"}))
    assert (event.issue_id, event.time.day) == ("ACM-9", 1)


def test_source_and_id_together_name_an_event(record):
    pairs = [("/a", "1"), ("/b", "1"), ("/a", "b 1"), ("/a b", "1"), ("/" + "x" * 600, "1")]
    ids = [decode_record(*record({}, source=source, id=id)).id for source, id in pairs * 2]
    assert len(set(ids)) == len(pairs)


def test_plain_json_passes_whatever_its_headers():
    wakeup = Wakeup(id="w", time=NOON, issue_id="ACM-2")
    headers = [("content-type", b"application/json"), ("traceparent", None)]
    assert decode_record(wakeup.to_json(), headers) == decode_record(wakeup.to_json(), ()) == wakeup


def test_data_may_be_base64():
    encoded = base64.b64encode(b'{"reason": "nightly"}').decode()
    assert decode_record(*structured(data_base64=encoded)).reason == "nightly"


def test_an_event_with_no_time_is_dated_by_its_arrival():
    assert decode_record(*structured(time=None), NOON.timestamp()).time == NOON


@pytest.mark.parametrize(
    ("changes", "cause", "words"),
    [
        ({"source": ""}, "missing_field", "source"),
        ({"subject": None}, "missing_field", "issue_id"),
        ({"time": None}, "missing_field", "time"),
        ({"specversion": "0.3"}, "invalid_field", "specversion"),
        ({"type": "com.acme.order.paid"}, "unknown_type", "order.paid"),
        ({"data": [1]}, "invalid_field", "JSON object"),
        ({"data": {}, "data_base64": "e30="}, "invalid_field", "never both"),
        ({"data_base64": "%%"}, "invalid_field", "base64"),
        ({"data": {"reason": "x" * MAX_BYTES}}, "too_large", "limit"),
    ],
)
def test_a_bad_event_is_rejected_with_its_cause(changes, cause, words):
    with pytest.raises(Rejected, match=words) as caught:
        decode_record(*structured(**changes))
    assert caught.value.cause == cause


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)
NAMES = st.sampled_from([*ENVELOPE, "specversion", "time", "data", "data_base64", "fleet"])


@given(st.dictionaries(NAMES, JSON, max_size=3), st.none() | st.binary(max_size=12))
def test_there_is_an_event_or_a_rejection_and_nothing_else(changes, body):
    binary = [(f"ce_{name}", text.encode()) for name, text in ENVELOPE.items()]
    for attempt in [
        structured(**changes),
        (body, [("ce_specversion", b"1.0"), *binary]),
        (body, []),
    ]:
        try:
            assert isinstance(decode_record(*attempt, 1e9), Wakeup)
        except Rejected as rejection:
            assert rejection.detail
