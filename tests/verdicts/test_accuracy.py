import json

import pytest

from benchmarks.triage import WRITTEN, score, trace_cases, written_cases


@pytest.mark.parametrize("tier", [1, 2])
@pytest.mark.parametrize("name", WRITTEN["tuning"])
def test_no_hard_case_is_settled_wrongly(name, tier):
    for right, given_, due in score(list(written_cases(name)), tier).values():
        assert given_ == right >= due / 2


def test_half_of_the_real_last_messages_are_settled_and_none_wrongly(shared):
    sessions = map(json.loads, (shared / "logs" / "endings.jsonl").read_text("utf-8").splitlines())
    for right, given_, due in score([(it["label"], it) for it in sessions], tier=1).values():
        assert given_ == right >= due / 2


def test_real_runs_meet_the_targets(shared):
    scores = score(list(trace_cases(shared / "traces")), tier=2)
    right, given_, due = scores["finished"]
    assert right >= 0.98 * given_
    assert right >= due / 2
    assert scores["errored"] == (0, 0, 0)
