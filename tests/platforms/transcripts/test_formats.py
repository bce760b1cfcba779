"""The traps of stream-json, Codex, Copilot, pi and OpenClaw, written record by record."""

import json
import time

import pytest

from tests.support.sources import escalated, issues_of, of_type, statuses, tokens_in
from tests.support.transcripts import START, Claude, iso, read, rollout, stream, write
from wakewatch_schemas import IssueUpdated, RunFinished, RunStarted, ToolCall, Usage, Wakeup

HOUR = 3600


def result(own, total, **fields):
    used = {"claude-sonnet-4-5": {"outputTokens": total, "costUSD": total / 100}}
    fields = {"usage": {"output_tokens": own}, "modelUsage": used, "duration_ms": 60_000} | fields
    return stream("result", n=f"{own} {total}", **fields)


@pytest.mark.parametrize("totals", [(10, 40), (10, 30)], ids=["one process", "two"])
def test_a_running_total_counts_once_and_undated_runs_end_with_their_file(tmp_path, totals):
    records = []
    for own, total in zip((10, 30), totals, strict=True):
        records += [stream("system", n=own, subtype="init"), result(own, total)]
    events = read(write(tmp_path / "out.log", records, modified=START))
    assert [it.cost_usd for it in of_type(Usage, events)] == pytest.approx([0.1, 0.3])
    ends = [it.time.timestamp() for it in of_type(RunFinished, events)]
    assert ends == pytest.approx([START - 61, START])


@pytest.mark.parametrize(
    ("turns", "answer", "incidents"),
    [
        (20, "Built part {}.", 0),
        (20, "Built it.", 1),
        (1, "Hi {}", 1),
        (9, "{}\nFILES_MODIFIED: 0", 1),
        (9, "{}\n**FILES_MODIFIED_THIS_LOOP:** 0", 1),
    ],
)
def test_copied_results_are_laps_by_their_names_and_new_work_is_progress(
    tmp_path, turns, answer, incidents
):
    for lap in range(10):
        record = result(lap, lap, num_turns=turns, result=answer.format(lap))
        path = tmp_path / "shop/.ralph/logs" / f"claude_output_2026-03-10_02-{lap * 2:02}-00.log"
        write(path, [record | {"session_id": f"s{lap}"}], modified=START)
    events = read(tmp_path / "shop/.ralph/logs")
    [issue] = set(issues_of(events))
    assert issue.startswith("shop-")
    assert len(escalated(events)) == incidents


@pytest.mark.parametrize("apart", [0, 120], ids=["copied", "named in another zone"])
def test_laps_that_were_copied_the_same_day_keep_their_pace(tmp_path, apart):
    for lap in range(6):
        name = time.strftime("%Y%m%d-%H%M%S.log", time.localtime(START - 8 * HOUR + lap * 120))
        record = result(lap, lap) | {"session_id": f"s{lap}"}
        write(tmp_path / name, [record], modified=START + lap * apart)
    ends = [it.time.timestamp() for it in of_type(RunFinished, read(tmp_path))]
    assert [it - ends[0] for it in ends] == pytest.approx(range(0, 720, 120))
    assert (ends[0] == START) == bool(apart)


def test_a_result_that_seems_older_than_its_stream_counts_once(tmp_path):
    write(tmp_path / "a.log", [result(1, 1, num_turns=9)], modified=START)
    write(
        tmp_path / "b.log", [stream("system", subtype="init"), result(1, 1, num_turns=9)], START + 9
    )
    events = read(tmp_path)
    assert (len(issues_of(events)), statuses(events), tokens_in(events)) == (1, ["succeeded"], 1)


def test_a_success_that_is_an_error_among_lines_that_are_no_json(tmp_path):
    path = write(tmp_path / "out.log", [result(1, 1, is_error=True, api_error_status=429)])
    path.write_text(f"Warning: no stdin\n{path.read_text()}Error: quota\n[done]\n")
    [finish] = of_type(RunFinished, read(path))
    assert (finish.status, finish.error_code) == ("failed", "rate_limit")


@pytest.mark.parametrize("marks", ["^D\b\b", "\x1b[?25l"])
def test_output_that_was_saved_through_a_terminal_is_read(tmp_path, marks):
    (tmp_path / "out.log").write_text(f"{marks}{json.dumps(result(1, 1))}\r\n\x1b[?25h\x1b]9;4;\a")
    assert statuses(read(tmp_path)) == ["succeeded"]


@pytest.mark.parametrize(
    ("stamp", "is_exact"),
    [("[{}] ", True), ("{} ", True), ("agent-1  | {} ", True), ("[Mar 10 02:00:00] ", False)],
)
@pytest.mark.parametrize("bare", [0, 1], ids=["every line", "all but the first"])
def test_output_that_a_logger_has_stamped_is_read(tmp_path, stamp, is_exact, bare):
    reply = stream("assistant", message={"content": [{"type": "text", "text": "Hello."}]})
    records = [stream("system", subtype="init"), reply, result(1, 1)]
    stamps = [""] * bare + [stamp.format(iso(START))] * (3 - bare)
    lines = [before + json.dumps(it) for before, it in zip(stamps, records, strict=True)]
    (tmp_path / "out.log").write_text("\n".join(["Lap 1", *lines]) + " (60s)\n")
    events = read(tmp_path)
    assert (statuses(events), tokens_in(events)) == (["succeeded"], 1)
    assert (abs(events[-1].time.timestamp() - START) < 5) == is_exact


@pytest.mark.parametrize("source", [{"subagent": {"other": "guardian"}}, {"subagent": "review"}])
def test_no_person_prompts_a_session_that_codex_starts_for_itself(tmp_path, source):
    meta = {"type": "session_meta", "id": "s", "source": source}
    records = rollout(meta, {"type": "task_started"}, {"type": "task_complete"})
    events = read(write(tmp_path / "rollout.jsonl", records))
    assert [it.source for it in of_type(Wakeup, events)] == ["timer"]


@pytest.mark.parametrize(
    ("prompt", "causes"),
    [
        ("Read HEARTBEAT.md if it exists.", ["rate_limited"]),
        ("System: [08:00] Connected.\n\nRead HEARTBEAT.md if it exists.", ["rate_limited"]),
        ("[cron:42 Digest] Send the digest.", ["rate_limited"]),
        ("Why did you not Read HEARTBEAT.md today?", []),
    ],
)
def test_a_schedules_prompt_in_a_pi_session_is_no_person_stepping_in(tmp_path, prompt, causes):
    failure = {"role": "assistant", "content": [], "stopReason": "error", "errorMessage": "429"}
    records = [{"type": "session", "id": "s", "cwd": "/w", "timestamp": iso(START)}]
    for turn in range(12):
        at = START + turn * HOUR / 2
        for after, message in enumerate([{"role": "user", "content": prompt}, failure]):
            records.append({"type": "message", "timestamp": iso(at + after), "message": message})
    assert escalated(read(write(tmp_path / "s.jsonl", records))) == causes


def test_the_earliest_streams_give_their_records_no_id(tmp_path):
    story = Claude().prompt()
    story.ask("Bash", {"command": "make"})
    story.answer("ok")
    records = [stream(it["type"], message=it["message"]) for it in story.records[1:]]
    records = [stream("system", subtype="init"), *records, result(1, 1)]
    bare = [{name: it for name, it in record.items() if name != "uuid"} for record in records]
    events = read(write(tmp_path / "out.jsonl", bare))
    assert (statuses(events), [it.tool for it in of_type(ToolCall, events)]) == (
        ["succeeded"],
        ["Bash"],
    )


def counted(total):
    usage = {"last_token_usage": {"input_tokens": 9}, "total_token_usage": {"input_tokens": total}}
    return {"type": "token_count", "info": usage}


def test_an_old_rollout_has_no_marks_of_turns_and_wraps_its_results(tmp_path):
    command = json.dumps({"command": ["bash", "-lc", "git commit -m x"]})
    wrapped = {"output": "hook failed", "metadata": {"exit_code": 1, "duration_seconds": 0.2}}
    records = rollout(
        {"type": "session_meta", "id": "s", "source": "cli"},
        {"type": "user_message"},
        {"type": "function_call", "call_id": "c", "name": "shell", "arguments": command},
        *[counted(9)] * 2,
        {"type": "function_call_output", "call_id": "c", "output": json.dumps(wrapped)},
        {"type": "agent_message", "message": "It failed."},
        {"type": "user_message"},
        {"type": "error", "message": "quota", "codex_error_info": "usage_limit_exceeded"},
    )
    events = read(write(tmp_path / "rollout.jsonl", records))
    assert [it.error_code for it in of_type(RunFinished, events)] == [None, "rate_limit"]
    assert ([it.error for it in of_type(ToolCall, events)], tokens_in(events)) == ([True], 9)


def test_the_earliest_rollouts_have_only_a_heading_and_the_models_items(tmp_path):
    def message(role, text):
        return {"type": "message", "role": role, "content": [{"text": text}]}

    records = [{"id": "s", "timestamp": iso(START), "instructions": None}, {"record_type": "state"}]
    records += [message("user", "<environment_context>"), message("user", "Fix it")]
    for call in map(str, range(15)):
        records.append({"type": "function_call", "call_id": call, "arguments": '{"cmd": "make"}'})
        records.append({"type": "function_call_output", "call_id": call, "output": "No rule"})
    events = read(write(tmp_path / "rollout.jsonl", [*records, message("assistant", "No luck.")]))
    assert (issues_of(events), statuses(events)) == (["s"], ["succeeded"])
    assert len(of_type(ToolCall, events)) == 15


def test_a_fork_that_copies_its_parents_turns_counts_only_its_own(tmp_path):
    def turn(name, total):
        return [
            {"type": "task_started", "turn_id": name},
            counted(total),
            {"type": "task_complete"},
        ]

    meta = {"type": "session_meta", "id": "0195", "forked_from_id": "0191"}
    records = rollout(meta, meta | {"id": "0191"}, *turn("0192", 9), *turn("0196", 18))
    events = read(write(tmp_path / "rollout.jsonl", records))
    assert ([it.run_id for it in of_type(RunStarted, events)], tokens_in(events)) == (["0196"], 9)


def test_an_old_copilot_gives_its_input_tokens_only_as_it_exits(tmp_path):
    usage = {"inputTokens": 900, "cacheReadTokens": 800, "outputTokens": 50}
    story = {
        "session.start": {"sessionId": "s"},
        "user.message": {"content": "Fix it"},
        "assistant.message": {"content": "Done.", "model": "m", "outputTokens": 50},
        "session.shutdown": {"modelMetrics": {"m": {"usage": usage}}},
    }
    records = [
        {"type": kind, "data": data, "id": kind, "parentId": None, "timestamp": iso(START + at)}
        for at, (kind, data) in enumerate(story.items())
    ]
    assert tokens_in(read(write(tmp_path / "events.jsonl", records))) == 950


def cron(folder, jobs, status="ok", runs=3):
    began = [int((START + HOUR * number) * 1000) for number in range(runs)]
    line = {"jobId": "j", "action": "finished", "status": status, "error": "no such channel"}
    line["usage"] = {"input_tokens": 3, "output_tokens": 7, "total_tokens": 100}
    times = [{"runAtMs": it, "ts": it + 9000, "nextRunAtMs": it + HOUR * 1000} for it in began]
    write(folder / "runs" / "j.jsonl", [line | it for it in times])
    if jobs is not None:
        (folder / "jobs.json").write_text(json.dumps({"version": 1, "jobs": jobs}))
    return read(folder)


@pytest.mark.parametrize(
    ("jobs", "incidents"),
    [([{"id": "j", "enabled": True}], 1), ([{"id": "j", "enabled": False}], 0), ([], 0), (None, 0)],
    ids=["switched on", "switched off", "removed", "not known"],
)
def test_a_cron_job_whose_log_ends_is_overdue_only_if_it_is_still_on(tmp_path, jobs, incidents):
    events = cron(tmp_path, jobs)
    assert (statuses(events), tokens_in(events)) == (["succeeded"] * 3, 300)
    assert {it.source for it in of_type(Wakeup, events)} == {"timer"}
    assert HOUR in {it.due_every_seconds for it in of_type(IssueUpdated, events)}
    assert len(escalated(events)) == incidents


def test_a_cron_job_that_keeps_failing_is_one_incident(tmp_path):
    assert len(escalated(cron(tmp_path, None, "error", runs=9))) == 1


def test_a_result_with_a_denial_that_asks_for_approval_reaches_a_person(tmp_path):
    denial = {"tool_name": "Bash", "tool_use_id": "t1", "tool_input": {"command": "git commit"}}
    result = {"type": "result", "subtype": "success", "session_id": "s", "uuid": "u"}
    result |= {"result": "The commit needs your approval.", "permission_denials": [denial]}
    (tmp_path / "lap.json").write_text(json.dumps(result))
    events = read(tmp_path / "lap.json")
    assert [it.facts.denied for it in of_type(RunFinished, events)] == [True]
    assert escalated(events) == ["errored"]
