import gzip
import json

import pytest

from tests.support.paperclip_story import Story
from tests.support.processes import wakewatch
from wakewatch.platforms.paperclip.export import convert
from wakewatch.settings import UserError


@pytest.fixture
def folder(tmp_path):
    story = Story()
    for title in ("Café", "Other"):
        story.run(story.issue(title=title), 1, until=2)
    return story.export(tmp_path)


def test_the_recordings_escalations_are_its_stuck_issues(shared):
    events = wakewatch("paperclip", "convert", shared / "paperclip/recording", check=True).stdout
    judged = wakewatch("replay", "-", "--json", "--until", "+3h", input=events, check=True)
    outputs = map(json.loads, judged.stdout.splitlines())
    raised = {it["issue_id"] for it in outputs if it["type"] == "escalation.raised"}
    assert raised == {"ACM-2", "ACM-3", "ACM-4", "ACM-5", "ACM-8"}


@pytest.mark.parametrize(
    ("name", "respell"),
    [
        ("issues.jsonl", lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("issues.jsonl", lambda text: text.encode("utf-16")),
        ("Issues.JSON", lambda text: ("[\n" + ",\n".join(text.splitlines()) + "\n]").encode()),
        ("issues.jsonl", lambda text: text.replace("09:00:00+00:00", "14:30:00+05:30").encode()),
        ("issues.jsonl.gz", lambda text: gzip.compress(text.encode())),
        ("issues.jsonl", lambda text: text.replace("02T", "02 ").replace("+00:00", "+00").encode()),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(folder, name, respell):
    clean, path = convert(folder, "", pytest.fail), folder / "issues.jsonl"
    text = path.read_text()
    path.unlink()
    (folder / name).write_bytes(respell(text))
    assert convert(folder, "", pytest.fail) == clean


def test_half_an_emoji_loses_only_itself(folder):
    path = folder / "issues.jsonl"
    path.write_text(path.read_text().replace("Other", r"Other \ud83d"))
    titles = {getattr(it, "title", None) for it in convert(folder, "", pytest.fail)}
    assert "Other \ufffd" in titles


def test_a_bad_row_is_named_and_the_rest_are_converted(folder):
    path = folder / "heartbeat_runs.jsonl"
    first, second = path.read_text().splitlines()
    path.write_text("\n".join(["[broken", first.replace('"status"', '"state"'), "{", "7", second]))
    done = wakewatch("paperclip", "convert", folder)
    assert done.returncode == 1
    assert "heartbeat_runs.jsonl:2: status is missing" in done.stderr
    assert "heartbeat_runs.jsonl:3: not JSON" in done.stderr
    assert len(done.stderr.splitlines()) == 4
    assert done.stdout.count("run.finished") == 1


def test_an_empty_or_missing_table_is_named(folder):
    (folder / "issues.jsonl").write_text("")
    problems = []
    assert convert(folder, "", problems.append) == []
    assert "issues.jsonl: no issue of company" in problems[0]
    (folder / "activity_log.jsonl").unlink()
    with pytest.raises(UserError, match=r"has no activity_log\.jsonl"):
        convert(folder, "", pytest.fail)
