"""`problems`, `explain`, `ack` and `silence`, against a real board on a real Kafka."""

import json
import subprocess

import pytest
from typer.testing import CliRunner

from tests.support.processes import WAKEWATCH, eventually, running
from tests.web.records import NOW, all_but, decided, delivered, issue, pulse, raised
from tests.web.rigs import LiveBoard
from wakewatch.cli.app import app
from wakewatch.settings import UserError

pytestmark = pytest.mark.kafka

HOSTILE = "[bold]Fix[/bold] \x1b[2Jbilling\x07"


@pytest.fixture
def live(kafka_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with LiveBoard(kafka_settings, tmp_path) as board:
        yield board


def run(live, *arguments, **env):
    return CliRunner().invoke(app, arguments, env=live.env | env, catch_exceptions=False)


def test_problems_and_doctor_say_what_cannot_be_seen(live):
    def doctor():
        findings = map(json.loads, live.run("doctor", "--json").stdout.splitlines())
        return [(it["status"], it["detail"]) for it in findings if it["subject"] == "coverage"]

    live.show()
    nothing = run(live, "problems")
    assert (nothing.exit_code, "Nothing is stuck" in nothing.stdout) == (3, False)
    assert "Nothing has been heard" in nothing.stdout
    assert doctor() == [("warning", "nothing has been heard of any agent")]

    spent = {"estimated": True, "unpriced": "ours"}
    live.show(issue("A", "working", cost=2, heard=all_but(), spent=spent))
    eventually(lambda: live.get("/status")["heard"])
    calm, no_price = run(live, "problems"), "No price for ours, so dollars"
    assert calm.exit_code == 0
    assert "Nothing is stuck as far as the rules can see" in calm.stdout and no_price in calm.stdout
    assert no_price in run(live, "problems", "--json").stderr
    assert "$2.00 (estimate; no price for ours)" in run(live, "problems", "--all").stdout
    [(status, detail)] = doctor()
    assert status == "warning" and detail.startswith(no_price)
    assert run(live, "problems", "--fleet", "misspelt").exit_code == 3


def test_problems_lists_the_worst_first_and_never_exits_0_on_stale_data(live):
    before = live.run("problems")
    assert before.returncode == 3
    assert before.stdout.startswith("STALE")
    assert "Nothing is stuck" not in before.stdout
    assert run(live, "problems", "--json").exit_code == 3

    live.show(
        issue("quiet", "stalled"),
        issue("loop", title=HOSTILE, cost=12.5),
        issue("spender", "working", fleet="zeta"),
        raised("spend", "spender", fleet="zeta", cause="over_budget"),
        issue("fine", "working", fleet="calm"),
    )
    listed = run(live, "problems", "--json")
    names = [json.loads(line)["issue_id"] for line in listed.stdout.splitlines()]
    assert (listed.exit_code, names) == (1, ["spender", "loop", "quiet"])
    shown = run(live, "problems", "--limit", "1").stdout
    assert "[bold]Fix[/bold]  [2Jbilling" in shown
    assert "crash_loop, for 40 min, $12.50 without progress, agent builder" in shown
    assert "and 1 more" in shown
    assert run(live, "problems", "--fleet", "zeta").exit_code == 1
    assert run(live, "problems", "--fleet", "calm", "--all").exit_code == 0

    command = [*WAKEWATCH, "problems", "--watch", "--json", "--fleet", "calm"]
    with running(command, env=live.env, stdout=subprocess.PIPE) as watch:
        snapshots = map(json.loads, watch.stdout)
        assert next(snapshots) == {"fresh": True, "stale": None, "problems": []}
        live.feed(issue("fine", fleet="calm"), pulse(), written=NOW - 7200)
        assert next(it for it in snapshots if it["stale"] and it["problems"])
        live.stop()
        assert next(it for it in snapshots if "no board answers" in it["stale"])
    gone = live.run("problems")
    assert (gone.returncode, "no board answers" in gone.stderr) == (2, True)


def test_explain_acknowledge_and_silence_with_no_token_configured(live):
    timeline = [(NOW - 600, "recovery_wake"), (NOW - 590, "timed_out")]
    live.feed(raised("i-1", "uuid/7", identifier="ACM-7"), delivered("i-1"), decided("uuid/7"))
    live.show(
        issue("uuid/7", identifier="ACM-7", reason=HOSTILE, timeline=timeline),
        issue("ACM-8"),
        raised("outage", issue_ids=["ACM-8"], issue_total=1, cause="outage"),
    )
    assert "is acknowledged" in run(live, "ack", "acm-7", "--by", "on-call", "-m", "on it").stdout
    made = run(live, "silence", "acm-7", "--for", "2 hours", "-m", "deploying", "--json")
    silence = json.loads(made.stdout)
    assert (silence["issue_id"], silence["holding"]) == ("ACM-7", 1)

    story = run(live, "explain", "ACM-7").stdout
    for line in ("run timed out", "on-call: delivered", "by on-call: on it", "requeue (dry run)"):
        assert line in story
    assert "\x1b" not in story
    assert "Latest moments" in story
    assert "Latest moments" not in run(live, "explain", "ACM-8").stdout
    assert "ACM-8" in run(live, "explain", "outage").stdout

    assert "issue ACM-7, until" in run(live, "silence", "--list").stdout
    run(live, "silence", "--lift", silence["silence_id"])
    run(live, "ack", "i-1", "--undo")
    incident = json.loads(run(live, "explain", "i-1", "--json").stdout)["incident"]
    assert (incident["silence"], incident["acknowledgement"]) == (None, None)

    for arguments, complaint in [
        (["ack", "ACM-8"], "part of the fleet's: wakewatch ack outage"),
        (["ack", ".."], "no issue '..' is known"),
        (["silence", "ACM-7"], "say why"),
        (["silence", "-m", "all"], "name an issue"),
        (["silence", "ACM-7", "-m", "x", "--for", "ever"], "not a duration"),
        (["silence", "--lift", "nothing"], "there is no silence"),
    ]:
        with pytest.raises(UserError, match=complaint):
            run(live, *arguments)
    with pytest.raises(UserError, match="wants its token"):
        run(live, "ack", "i-1", WAKEWATCH_WEB__TOKEN="another")
    assert run(live, "board", "--print-token").stdout.strip() == live.token
    assert live.token not in live.log.read_text()
