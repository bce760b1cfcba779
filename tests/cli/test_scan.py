import os
import shutil
import time

import pytest

from tests.support.processes import wakewatch
from tests.support.transcripts import RECORDED, Claude, headless, write

DAY = 86_400


@pytest.fixture
def scan(tmp_path):
    def run(*arguments, **variables):
        env = {"HOME": str(tmp_path), "PATH": os.defpath, **variables}
        result = wakewatch("scan", *arguments, env=env, cwd=tmp_path)
        return result.returncode, " ".join(result.stdout.split()), result.stderr

    return run


def test_it_finds_the_transcripts_and_says_what_got_stuck_what_it_cost_and_the_waits(
    tmp_path, scan
):
    projects = tmp_path / ".claude" / "projects" / "shop"
    talk = Claude(time.time() - 9 * DAY).prompt().say().later(599).prompt()
    talk.ask().later(1799).answer().ask().save(projects)
    headless(time.time() - 2 * DAY).prompt().call().save(projects, "hung.jsonl")
    shutil.copytree(RECORDED / "codex" / "work", tmp_path / "elsewhere" / "sessions")
    write(tmp_path / ".pi" / "agent" / "sessions" / "new.jsonl", [{"kind": "unheard of"}])

    status, report, errors = scan(CODEX_HOME=str(tmp_path / "elsewhere"))
    assert (status, errors) == (0, "")
    for words in [
        "Claude Code 2 sessions, 1 of them unattended",
        "Codex 2 sessions, 2 of them unattended",
        "1 problem",
        "silent_run",
        "~/.claude/projects/shop/hung.jsonl",
        "1,360 tokens",
        "10 min for the next prompt",
        "30 min within a turn",
        "1 session stopped in the middle of a turn",
        "1 file of no known format",
    ]:
        assert words in report

    _, lately, _ = scan("--since", "7d")
    assert "Claude Code 1 session, 1 of them" in lately
    assert "100 tokens" in lately


def test_with_nothing_to_read_it_gives_no_verdict(tmp_path, scan):
    status, report, errors = scan()
    assert (status, report) == (2, "")
    assert "found no transcripts" in errors
    assert "~/.codex/sessions" in errors

    (tmp_path / "lap.log").write_text("I need permission to write files.\n")
    assert "lap.log starts with text that is no JSON object" in scan(str(tmp_path))[2]

    Claude().prompt().say().save(tmp_path / ".claude" / "projects")
    status, report, errors = scan("--since", "1h")
    assert (status, report) == (2, "")
    assert "try an earlier --since" in errors
