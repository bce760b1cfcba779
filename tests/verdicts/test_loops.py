from itertools import cycle, islice

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import tool_loops
from wakewatch.settings.tool_loop import ToolLoopRule
from wakewatch.verdicts.loops import LoopState, looping, observe
from wakewatch_schemas import ToolCall

RULE = ToolLoopRule()


def call(given, result="same", error=False, tool="bash"):
    fields = {"tool": tool, "input_hash": given, "output_hash": result, "error": error}
    return ToolCall(id="e", time=1e9, issue_id="i", run_id="r", **fields)


def story(calls, gaps=(5,), rule=RULE):
    """A mark for each call: . for nothing, L for a label and E for an escalation."""
    state, now, marks = LoopState(), 1e9, ""
    for each, gap in zip(calls, cycle(gaps)):
        now += gap
        observe(state, each, now, rule)
        loop = looping(state, rule)
        marks += "." if not loop else "E" if loop.escalates else "L"
    return marks


def laps(size, calls):
    return [call(str(n)) for n in islice(cycle(range(size)), calls)]


def test_the_same_call_is_labelled_early_and_escalated_late():
    assert story(laps(1, 11)) == "..LLLLLLLEE"


def test_the_reason_counts_the_calls():
    state = LoopState()
    for each in laps(1, 6):
        observe(state, each, 0, RULE)
    assert looping(state, RULE).reason == "called bash with the same input and result 6 times"


@pytest.mark.parametrize("size", [2, 3, 5, 12])
def test_a_cycle_is_labelled_at_three_laps_and_escalated_at_five(size):
    marks = story(laps(size, 6 * size))
    assert (marks.index("L") + 1, marks.index("E") + 1) == (3 * size, 5 * size)


def test_the_same_error_counts_whatever_the_input():
    assert story([call(str(n), error=True) for n in range(10)]) == "....LLLLLE"


def test_the_same_failure_after_every_edit_escalates_only_much_later():
    tries = [(call(f"e{n}", tool="edit"), call("test", error=True)) for n in range(20)]
    assert story([each for pair in tries for each in pair]) == "." * 9 + "L" * 30 + "E"


def test_new_work_ends_an_escalation_at_once_and_a_label_soon():
    assert story(laps(1, 10) + [call(f"new{n}") for n in range(5)])[9:] == "ELLL.."


@pytest.mark.parametrize(
    "calls",
    [
        [call("a", str(n)) for n in range(40)],
        [call("a", str(n), error=True) for n in range(40)],
        [call(str(n)) for n in range(40)],
        [call("a", None)] * 40,
        [call(None, "same")] * 40,
        [call(None, None, error=True)] * 40,
        [call(given) for n in range(20) for given in (f"edit{n}", "build", "lint", "test")],
        [it for n in range(30) for it in (call(f"e{n}"), call(f"grep{n}", "", error=True))],
    ],
)
def test_work_that_brings_something_new_or_unknown_is_no_loop(calls):
    assert set(story(calls)) == {"."}


@pytest.mark.parametrize(
    ("calls", "gaps"),
    [
        (laps(1, 500), [65]),
        (laps(1, 60), [33]),
        (laps(2, 500), [120, 3]),
        ([call("curl", error=True)] * 40, [60]),
        ([call("sleep"), call("check"), call("check")] * 50, [300, 2, 2]),
    ],
)
def test_polling_with_real_waits_is_no_loop(calls, gaps):
    assert set(story(calls, gaps)) == {"."}


def test_an_odd_pause_does_not_hide_a_loop():
    assert "E" in story(laps(1, 20), [8, 12, 45, 6, 20])


@pytest.mark.parametrize(("error", "gap"), [(True, 180), (False, 40)])
def test_patience_with_slow_failures_and_brisk_polling_ends(error, gap):
    marks = story([call("test", error=error)] * 120, [gap])
    assert marks.index("L") * gap > RULE.patience
    assert marks.endswith("E")


def test_the_rule_can_be_switched_off():
    assert set(story(laps(1, 20), rule=ToolLoopRule(enabled=False))) == {"."}


hashes = st.sampled_from(["a", "b", None])
steps = st.tuples(st.builds(call, hashes, hashes, st.booleans()), st.sampled_from([-5, 1, 1, 90]))


@given(st.lists(steps, max_size=60))
def test_the_state_is_small_and_survives_being_stored(calls):
    kept, stored, now = LoopState(), msgspec.msgpack.encode(LoopState()), 1e9
    for each, gap in calls:
        now += gap
        restored = msgspec.msgpack.decode(stored, type=LoopState)
        observe(kept, each, now, RULE)
        observe(restored, each, now, RULE)
        stored = msgspec.msgpack.encode(restored)
        assert restored == kept
        assert len(stored) < 400


def test_on_real_runs_it_matches_the_best_peer_and_escalates_no_solved_run(shared):
    runs = tool_loops.load(shared / "traces")
    best = max(tool_loops.flagged(rule, runs) for rule in tool_loops.PEERS.values())
    labelled, escalated = (tool_loops.flagged(rule, runs) for rule in tool_loops.OURS.values())
    assert labelled[0] >= best[0]
    assert labelled[1] <= best[1]
    assert escalated[1] == 0
