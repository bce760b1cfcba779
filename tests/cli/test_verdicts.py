import json
import subprocess

import pytest
from typer.testing import CliRunner

from wakewatch.cli.app import app
from wakewatch.settings import UserError

HISTORY = [
    ("Initial commit", "README.md"),
    ("iteration 0 verdict=LIVE", None),
    ("Add the parser", "src/pär ser.py"),
    ("docs/dispatch: archive 1 verdict=LIVE", "docs/runs/1.md"),
    ("docs/dispatch: archive 2 verdict=SHIPPED-CLEAN \x1b[2J[bold]", "docs/runs/2.md"),
    ("Add the printer verdict=live", "src/printer.py"),
    ("iteration 4 verdict=LIVE", "notes/4.txt"),
    ("iteration 5 verdict=WEDGE the vendor is down", "loop.log"),
    ("iteration 6 verdict=BLOCKED the disk is odd", None),
    ("verdict=WEDGED run=7\n\nThis needs an operator decision.", None),
    ("verdict=BLOCKED run=7 operator_decision", None),
    ("iteration 8 verdict=DRAIN", None),
]


def git(repo, *arguments):
    settings = ["user.name=loop", "user.email=loop@localhost", "commit.gpgsign=false"]
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", "-C", repo, *options, *arguments], check=True, capture_output=True)


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loop")
    git(folder, "init")
    for message, name in HISTORY:
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(message)
            git(folder, "add", name)
        git(folder, "commit", "--allow-empty", "-m", message)
    return folder


def verdicts(*arguments):
    return (
        CliRunner().invoke(app, ["verdicts", *map(str, arguments)], catch_exceptions=False).stdout
    )


def report(*arguments):
    return json.loads(verdicts(*arguments, "--json"))


def test_tokens_lies_and_recurring_reasons(repo):
    found = report(repo)
    assert found["commits"] == len(HISTORY)
    assert found["tokens"] == {
        "LIVE": 4,
        "BLOCKED": 3,
        "SHIPPED-CLEAN": 1,
        "BLOCKED-OUTCOME": 1,
        "DRAIN": 1,
    }
    assert [lie["subject"] for lie in found["lies"]] == [HISTORY[1][0], HISTORY[4][0]]
    assert [(it["key"], it["runs"], it["remedy"]) for it in found["reasons"]] == [
        ("lying_verdict_token", 2, "unstick"),
        ("uncategorized_nonship", 2, "unstick"),
        ("operator_decision", 1, None),
    ]


def test_a_loop_can_name_its_own_notes(repo):
    assert report(repo, "--bookkeeping", "notes/*")["lies"][-1]["subject"] == HISTORY[6][0]


def test_a_claim_at_the_start_of_a_range_is_unmeasured(repo):
    found = report(repo, "--revisions", "HEAD~9..HEAD")
    assert [lie["token"] for lie in found["lies"]] == ["SHIPPED-CLEAN"]


def test_the_report_for_a_person_keeps_subjects_as_text(repo):
    text = verdicts(repo)
    assert "10 verdict tokens in 12 commits" in text
    assert "uncategorized_nonship: 2 runs" in text
    assert "[bold]" in text
    assert "\x1b" not in text


def test_an_empty_repository_has_no_tokens_and_a_missing_one_is_named(tmp_path):
    with pytest.raises(UserError, match=r"cannot read the history of .*absent"):
        verdicts(tmp_path / "absent")
    git(tmp_path, "init")
    assert report(tmp_path)["commits"] == 0
    with pytest.raises(UserError, match="bad revision"):
        verdicts(tmp_path, "--revisions=--output=x")
