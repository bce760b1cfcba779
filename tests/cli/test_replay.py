import gzip
import json
import subprocess

import pytest

from tests.support.processes import WAKEWATCH, wakewatch
from tests.support.recordings import SCENARIOS, as_lines, events_in, wakeup
from wakewatch.cli import event_files
from wakewatch.replay.judging import outputs_of
from wakewatch.settings import Settings, UserError
from wakewatch_schemas import Decision

LOOPS = SCENARIOS / "three-loops-in-a-busy-fleet.jsonl"
FORGOTTEN = SCENARIOS / "failed-once-then-forgotten.jsonl"


def types_in(result):
    return [json.loads(line)["type"] for line in result.stdout.splitlines()]


def test_several_files_in_any_order_give_the_outputs_of_the_sorted_whole(tmp_path):
    lines = LOOPS.read_text().splitlines()[::-1]
    (tmp_path / "a.gz").write_bytes(gzip.compress(as_lines(*lines[::2]).encode()))
    result = wakewatch("replay", tmp_path / "a.gz", "-", "--json", input=as_lines(*lines[1::2]))
    expected = [it for it in outputs_of(events_in(LOOPS), Settings()) if type(it) is not Decision]
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines() == [output.to_json().decode() for output in expected]


def test_a_rejected_line_is_named_and_the_status_is_1():
    result = wakewatch("replay", "-", "--json", input=as_lines("{oops}", wakeup(1)))
    assert result.returncode == 1
    assert result.stderr.startswith("<stdin>:1: invalid_json")
    assert types_in(result) == ["health.changed"]


@pytest.mark.parametrize("flags", [(), ("--json",), ("--explain", "ACM-1")])
def test_an_event_that_the_rules_refuse_is_named_and_the_others_are_judged(flags):
    call = {"type": "run.tool_call", "time": 1772409600, "run_id": "r", "tool": "t"}
    at_one_time = [wakeup(number, **call) for number in range(1000, 2026)]
    closing = wakeup(1, type="issue.updated", status="closed")
    result = wakewatch("replay", "-", *flags, input=as_lines(*at_one_time, closing))
    assert result.returncode == 1
    assert result.stderr.startswith("event w2025 of ACM-1: too_late")
    assert "closed" in result.stdout


def test_until_runs_the_clock_on_and_audit_adds_the_decisions():
    assert "escalation.raised" not in types_in(wakewatch("replay", FORGOTTEN, "--json"))
    later = types_in(wakewatch("replay", FORGOTTEN, "--json", "--audit", "--until", "+3h"))
    assert {"escalation.raised", "supervisor.decided"} <= set(later)


def test_the_report_the_timeline_and_the_comparison(tmp_path):
    (other := tmp_path / "off.toml").write_text("[rules.dropped]\nenabled = false")
    replay, issue = ("replay", FORGOTTEN, "--until", "+3h"), events_in(FORGOTTEN)[0].issue_id
    assert "by the classic policy" in wakewatch(*replay, "--policy", "CLASSIC").stdout
    assert "Nothing would have been escalated" in wakewatch(*replay, "--config", other).stdout
    assert "ESCALATED medium: dropped" in wakewatch(*replay, "--explain", issue).stdout
    assert (
        "1 escalation would change with off.toml" in wakewatch(*replay, "--compare", other).stdout
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "give either files"), (["absent.jsonl"], "cannot read absent.jsonl")],
)
def test_a_mistake_in_the_command_is_a_message_and_status_2(arguments, words):
    result = wakewatch("replay", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"wakewatch: {words}")


@pytest.mark.parametrize("text", ["tomorrow", "+soon", "3", "+" + "9" * 20 + "d"])
def test_an_until_that_is_no_time_is_refused(text):
    with pytest.raises(UserError, match="--until should be"):
        event_files.clock_end(text)


def test_a_closed_pipe_is_no_error():
    command = [*WAKEWATCH, "replay", LOOPS, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_long_work_shows_progress_and_quick_work_does_not(monkeypatch, capsys):
    assert len(list(event_files.tracked(range(2048), 2048, "Judging"))) == 2048
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(event_files, "_LOG_EVERY_SECONDS", -1)
    list(event_files.tracked(range(2048), 2048, "Judging"))
    assert capsys.readouterr().err == "Judging: 50%\nJudging: 100%\n"
