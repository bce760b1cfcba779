import json

import pytest
from typer.testing import CliRunner

from tests.deliver.doubles import receiver
from tests.deliver.outputs import SECRET
from tests.support.processes import free_port
from wakewatch.cli.deliver import app
from wakewatch.settings import UserError

NOWHERE = f"127.0.0.1:{free_port()}"
SLACK = f'[deliver.slack.ops]\nurl = "http://{NOWHERE}/"\n'


def deliver(tmp_path, settings, *flags):
    (path := tmp_path / "wakewatch.toml").write_text(settings)
    return CliRunner().invoke(
        app, ["--config", str(path), "--broker", NOWHERE, *flags], catch_exceptions=False
    )


def test_a_sample_goes_to_each_destination_even_in_a_dry_run(tmp_path):
    with receiver() as server:
        settings = f"""
            deliver.alertmanager.dead.url = "http://127.0.0.1:{free_port()}"
            deliver.slack.ops.url = "{server.url}"
            deliver.webhook.hook = {{url = "{server.url}", secret = "{SECRET}"}}
        """
        done = deliver(tmp_path, settings, "--test", "--json")
    results = {it["destination"]: it["ok"] for it in map(json.loads, done.stdout.splitlines())}
    assert (done.exit_code, results) == (1, {"dead": False, "ops": True, "hook": True})
    assert [b"Nothing is stuck" in request.body for request in server.requests] == [True, True]


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ("", [], "nowhere to deliver"),
        (SLACK + '[[deliver.routes]]\nto = "opps"', [], "leads to opps, .* are: ops"),
        (SLACK.replace("127.0.0.1", "a..b"), ["--failed"], "ops has no valid host name"),
        (SLACK, ["--test", "--failed"], "only one of"),
    ],
    ids=["no destination", "misspelt route", "bad host", "two modes"],
)
def test_mistakes_are_refused_before_anything_starts(tmp_path, settings, flags, message):
    with pytest.raises(UserError, match=message):
        deliver(tmp_path, settings, *flags)
