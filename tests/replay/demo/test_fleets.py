import gzip
from itertools import takewhile

import pytest

from tests.support.processes import wakewatch
from wakewatch.replay.demo.recorded import RECORDING
from wakewatch.replay.demo.simulation import QUICK_RULES, simulated_events
from wakewatch.replay.judging import review
from wakewatch.settings import Settings

START = 1_772_442_000


def test_the_packaged_recording_is_a_fresh_conversion(shared):
    converted = wakewatch("paperclip", "convert", shared / "paperclip" / "recording").stdout
    is_fresh = gzip.decompress(RECORDING.read_bytes()).decode() == converted
    assert is_fresh, "run `make recording`"


@pytest.mark.parametrize("seed", [0, 1])
def test_only_the_simulated_agents_that_get_stuck_are_escalated_and_each_is_rescued(seed):
    events = takewhile(lambda it: it.time.timestamp() < START + 1800, simulated_events(START, seed))
    [findings] = review(events, Settings().changed(rules=QUICK_RULES))
    assert {(it.first.agent_id, it.first.cause) for it in findings.problems} == {
        ("migrator", "crash_loop"),
        ("planner", "recovery_loop"),
        ("debugger", "tool_loop"),
        ("deployer", "silent_run"),
    }
    assert min(it.first.time for it in findings.problems).timestamp() < START + 50
    assert all(it.resolved for it in findings.problems if it.first.time.timestamp() < START + 1400)
