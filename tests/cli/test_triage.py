import json

import pytest
from typer.testing import CliRunner

from benchmarks.triage import session, spoken
from tests.support.models import model_endpoint, opinion
from tests.support.processes import wakewatch
from wakewatch.cli.app import app

TEXTS = ["Task complete ✅", "I give up.", "It is 42.\nTERMINATE", "Hm.", "Hm."]
SESSIONS = [session(spoken(text)) | {"session_id": f"s{n}"} for n, text in enumerate(TEXTS)]
LINES = [json.dumps(it, ensure_ascii=False) for it in SESSIONS]


def verdicts(output):
    return [json.loads(line)["verdict"] for line in output.splitlines()]


def run(tmp_path, content, *options, env=None):
    (path := tmp_path / "sessions.jsonl").write_bytes(content)
    return CliRunner().invoke(app, ["triage", str(path), *options], env=env)


def test_tier_one_from_standard_input():
    done = wakewatch("triage", "-", "--tier", "1", input="\n".join(LINES), encoding="utf-8")
    assert verdicts(done.stdout) == ["finished", "errored", "escalate", "escalate", "escalate"]
    assert list(json.loads(done.stdout.splitlines()[0])) == ["session_id", "verdict", "reason"]
    assert done.returncode == 0


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES).encode(),
        "\r\n\r\n".join(LINES).encode("utf-8-sig"),
        "\r\n".join(LINES).encode("utf-16"),
        json.dumps(SESSIONS, indent=2).encode(),
    ],
    ids=["clean", "windows", "utf-16", "array"],
)
def test_both_tiers_on_files_as_people_save_them(tmp_path, content):
    result = run(tmp_path, content)
    assert verdicts(result.stdout) == ["finished", "errored", "finished", "escalate", "escalate"]


def test_a_bad_record_is_named_and_costs_no_other(tmp_path):
    wrong = json.dumps(SESSIONS[0] | {"idle_threshold_minutes": "soon"})
    result = run(tmp_path, "\n".join(["{oops", wrong, "{}", LINES[0]]).encode())
    assert verdicts(result.stdout) == ["escalate", "escalate", "finished"]
    assert "sessions.jsonl:1: not JSON" in result.stderr
    assert "sessions.jsonl:2: idle_threshold_minutes" in result.stderr
    assert result.exit_code == 1


def test_a_model_takes_the_rest_within_its_budget(tmp_path):
    content = "\n".join(LINES).encode()
    with model_endpoint(opinion("errored")) as (url, requests):
        env = {"WAKEWATCH_MODEL__BASE_URL": url, "WAKEWATCH_MODEL__CALLS_PER_HOUR": "1"}
        run(tmp_path, content, "--tier", "1", env=env)
        assert not requests
        result = run(tmp_path, content, env=env)
    assert verdicts(result.stdout) == ["finished", "errored", "finished", "errored", "escalate"]
    assert "calls_per_hour is used up" in result.stderr
