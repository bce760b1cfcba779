"""The short cut reads what the contract's decoder reads, or leaves the record to it."""

import json
from datetime import UTC, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wakewatch.health import plugged
from wakewatch.health.issue import Issue
from wakewatch.health.rule import rule
from wakewatch.runtime.telemetry import decode_quickly
from wakewatch.testing import Story
from wakewatch_schemas import Event, ToolCall, decode
from wakewatch_schemas.decoding import MAX_BYTES, Rejected

ISSUE = {"id": "e", "time": "2026-03-02T09:15:00.5Z", "issue_id": "i"}
COMMON = ISSUE | {"run_id": "r"}
WHOSE = {"agent_id": "a", "fleet": "f"}
CALL = {"tool": "Bash", "input_hash": "a", "output_hash": "b", "error": False}
PLAIN = [
    COMMON | {"type": "run.heartbeat"},
    COMMON | {"type": "run.heartbeat", "active": False},
    COMMON | WHOSE | {"type": "run.tool_call"} | CALL,
    COMMON | WHOSE | {"type": "run.usage", "tokens": 5, "cost_usd": 0.1},
    COMMON | {"type": "run.started", "parent_run_id": "p"},
    COMMON | {"type": "run.finished", "status": "failed"},
    ISSUE | {"type": "agent.wakeup", "reason": "r", "source": "timer", "outcome": "skipped"},
    ISSUE | {"type": "issue.progress", "kind": "commit", "digest": "d"},
]
NAMES = sorted({"error_code", "shipped", "datasources", "recovery"}.union(*PLAIN))
EDGES = ["", "x" * 512, "é" * 513, "\ud83d", 0, -1, 10**12 + 1, 10**15, 10**15 + 1, "7", 7.0, []]
VALUES = st.sampled_from(EDGES) | st.none() | st.booleans() | st.floats() | st.text(max_size=4)
ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=5, minutes=30))])
TIMES = st.datetimes(timezones=ZONES).map(lambda it: it.isoformat()) | st.from_regex(
    r"(1970|1971|2026|9000)(-01-01|0101|-02-30|-W01-1)[Tt _x](00|23|24)(:?(00|59|60)){0,2}"
    r"([.,][059]{1,10})?(Z|z| UTC|[-+](00|05|24)(:?(00|30|75)){0,2})?",
    fullmatch=True,
)


def assert_read_alike(raw):
    try:
        model = decode(raw)
    except Rejected as rejected:
        with pytest.raises(Rejected, match=rejected.cause):
            decode_quickly(raw)
        return
    event, at = decode_quickly(raw)
    assert at == model.time.timestamp()
    for name in [*type(model).model_fields, "rank"]:
        assert getattr(event, name) == getattr(model, name), name


@pytest.mark.parametrize("fields", PLAIN)
def test_plain_telemetry_takes_the_short_cut(fields):
    raw = json.dumps(fields).encode()
    assert not isinstance(decode_quickly(raw)[0], Event)
    assert_read_alike(raw)


@pytest.mark.parametrize("fields", PLAIN)
def test_each_field_is_read_alike_at_its_edges_and_when_absent(fields):
    for name in fields:
        assert_read_alike(json.dumps({it: fields[it] for it in fields if it != name}).encode())
        for edge in EDGES:
            assert_read_alike(json.dumps(fields | {name: edge}).encode())


@settings(max_examples=300)
@given(st.sampled_from(PLAIN), st.dictionaries(st.sampled_from(NAMES), VALUES))
def test_any_values_are_read_alike(fields, changes):
    assert_read_alike(json.dumps(fields | changes).encode())


@settings(max_examples=500)
@given(TIMES)
def test_any_spelling_of_a_time_is_read_alike(time):
    assert_read_alike(json.dumps(PLAIN[0] | {"time": time}).encode())


def test_a_plugin_is_given_the_model_and_not_its_stand_in():
    raw, seen = json.dumps(PLAIN[-2]).encode(), []
    counter = rule("counter", state=dict)(lambda *_: None)
    counter.on("agent.wakeup")(lambda _, event: seen.append(event))
    plugged.fold(counter, Issue("default", "i"), *decode_quickly(raw))
    assert seen == [decode(raw)]


@pytest.mark.parametrize(
    "more",
    [
        '"time": "2026-03-02T09:15:00.999999999Z"',
        '"type": "run.heartbeat"',
        f'"tool": "{"x" * MAX_BYTES}"',
        f'"unknown": {"[" * 5000}{"]" * 5000}',
    ],
    ids=["nanoseconds", "two types", "too large", "too deep"],
)
def test_odd_records_are_read_alike(more):
    assert_read_alike(f"{json.dumps(PLAIN[1])[:-1]}, {more}}}".encode())
    assert_read_alike(f"{{{more}, {json.dumps(PLAIN[1])[1:]}".encode())


def test_a_plugins_rule_follows_stand_ins_from_its_last_fresh_start():
    story = Story(plugins=["tests.plugins.odd_rules"], rules={"many_tools": {"enabled": True}})
    story.start()
    story.wait("1m")
    story.progress()
    for number, tool in enumerate("abcd"):
        assert not story.raised
        time = story.now - timedelta(seconds=30 * (number == 0))
        call = ToolCall(id=tool, time=time, issue_id="A", run_id="r1", tool=tool)
        story.watchdog.issues.apply(*decode_quickly(call.to_json()))
        story.wait("1m")
    assert story.causes == [("A", "many_tools")]
