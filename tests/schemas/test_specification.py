import json

import pytest
from jsonschema import Draft202012Validator

from tests.support.recordings import SCENARIOS, events_in
from wakewatch.kafka.topics import TOPICS
from wakewatch.replay.judging import outputs_of
from wakewatch.settings import Settings
from wakewatch_schemas.specification import FAMILIES, asyncapi, json_schema

WAKEUP = {"id": "w", "type": "agent.wakeup", "time": "2026-03-02T09:15:00Z", "issue_id": "ACM-2"}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_document_is_a_json_schema(family):
    Draft202012Validator.check_schema(json_schema(family))


def test_the_input_schema_takes_an_event_and_refuses_a_broken_one():
    schema = Draft202012Validator(json_schema("input"))
    assert schema.is_valid(WAKEUP | {"added_later": 1})
    assert not schema.is_valid(WAKEUP | {"source": "robot"})
    for name in WAKEUP:
        assert not schema.is_valid({key: it for key, it in WAKEUP.items() if key != name})


def test_real_outputs_fit_the_output_schema():
    outputs = outputs_of(events_in(SCENARIOS / "quota-spent-fleet-wide.jsonl"), Settings())
    one_of_each = {output.type: output for output in outputs}
    assert {"health.changed", "escalation.raised"} <= one_of_each.keys()
    for output in one_of_each.values():
        Draft202012Validator(json_schema("output")).validate(json.loads(output.to_json()))


def test_asyncapi_has_every_public_topic_and_no_dangling_reference():
    document = asyncapi()
    assert set(document["channels"]) == {it for it in TOPICS if not it.startswith("wakewatch.")}

    def follow(node):
        if reference := node.get("$ref"):
            target = document
            for step in reference.split("/")[1:]:
                target = target[step]
        return node

    json.loads(json.dumps(document), object_hook=follow)
