"""The webhook, Slack and Alertmanager, over real HTTP."""

import base64
import re
import time
from contextlib import asynccontextmanager

import pytest
import standardwebhooks
from pydantic import ValidationError

from tests.deliver.doubles import receiver
from tests.deliver.outputs import SECRET, START, raised, requeue, resolved, throttle
from tests.support.alertmanager import alertmanager
from tests.support.processes import eventually, free_port
from wakewatch.deliver.endpoints import endpoints_from
from wakewatch.deliver.http import retry_after
from wakewatch.deliver.webhook import sign
from wakewatch.destination import Notice, Refused, TryAgain
from wakewatch.settings.deliver import DeliverSettings


@pytest.fixture
def server():
    with receiver() as state:
        yield state


@asynccontextmanager
async def endpoint(kind, url, **settings):
    [destination] = endpoints_from(DeliverSettings(**{kind: {"ops": {"url": url, **settings}}}))
    yield destination
    await destination.close()


def notice(output, *earlier):
    return Notice(output.id, output, earlier)


def test_the_signature_of_a_known_message():
    signature = sign(b"wakewatch-example-secret", "msg_1", 1700000000, b'{"a":1}')
    assert signature == "v1,OlHf4zGn2sY7RG3BW6dmjw9MHnvLSXpU6zVWXqOLs68="


@pytest.mark.parametrize(
    "output",
    [raised(title="naïve ✓"), raised(id="a.b\r\nx: é"), resolved(), requeue(), throttle("t")],
)
async def test_the_reference_library_verifies_a_webhook_with_either_secret(server, output):
    old = "whsec_" + base64.b64encode(b"o" * 32).decode()
    async with endpoint("webhook", server.url, secret=SECRET, old_secret=old) as webhook:
        assert webhook.takes(output)
        await webhook.send(notice(output))
    [request] = server.requests
    for secret in (SECRET, old):
        payload = standardwebhooks.Webhook(secret).verify(request.body, dict(request.headers))
        assert (payload["type"], payload["data"]) == (output.type, output.model_dump(mode="json"))


async def test_an_agents_text_can_neither_ping_nor_forge_a_link_in_slack(server):
    hostile = "<!channel> & <https://example.com|pay here>\n*Fleet:* forged \x1b[2J"
    fields = dict.fromkeys(["title", "reason", "last_error", "agent_name", "identifier"], hostile)
    async with endpoint("slack", server.url) as slack:
        await slack.send(notice(raised(**fields, url="http://127.0.0.1/a|b> <!here>")))
        await slack.send(notice(raised(url="javascript:alert(1)")))
        await slack.send(notice(resolved(), raised(identifier="ACM-2", title="Fix the login")))
    text, unlinked, ending = (request.json["text"] for request in server.requests)
    assert re.findall("<.*?>", text) == ["<http://127.0.0.1/a%7Cb%3E%20%3C!here%3E|Open the issue>"]
    assert "&lt;!channel&gt; &amp; " in text and "\n*Fleet:* forged" not in text
    assert "\x1b" not in text and "javascript" not in unlinked
    assert "runs: 5 (5 failed); spent: $1.50" in unlinked
    assert ending.endswith("Resolved: ACM-2 (Fix the login), since it made progress")


@pytest.mark.parametrize(
    ("status", "error"),
    [(301, TryAgain), (400, Refused), (404, TryAgain), (410, Refused), (503, TryAgain)],
)
async def test_what_an_answer_means_and_that_it_never_reveals_the_url(server, status, error):
    server.status, server.text = status, "Cannot POST /hooks/very-secret-path\n" + "x" * 10**6
    async with endpoint("slack", server.url) as slack:
        with pytest.raises(error, match=f"{status} Cannot POST") as caught:
            await slack.test()
    assert "secret" not in str(caught.value) and len(str(caught.value)) < 300


async def test_a_secret_that_starts_with_another_part_of_the_url_is_hidden_whole(server):
    server.status, server.text = 403, "no such key: team-a-s3cr3t"
    async with endpoint("slack", f"{server.url}/team-a?key=team-a-s3cr3t") as slack:
        with pytest.raises(TryAgain, match=r"no such key: \*\*\*$"):
            await slack.test()


async def test_only_a_request_that_went_out_may_have_arrived(server):
    server.open.clear()
    for url, unsure in [(server.url, True), (f"http://127.0.0.1:{free_port()}/", False)]:
        async with endpoint("slack", url, timeout=1) as slack:
            with pytest.raises(TryAgain) as caught:
                await slack.test()
        assert caught.value.unsure is unsure


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Sun, 02 Mar 2025 09:01:30 GMT", 90),
        ("Sun, 02 Mar 2025 08:00:00 GMT", 0),
        ("-5", None),
        ("soon", None),
        (None, None),
    ],
)
def test_retry_after(header, seconds):
    assert retry_after(header, START) == seconds


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"slack": {"url": "http://127.0.0.1/hunter2"}}, r"\[deliver.slack.NAME\]"),
        ({"slack": {"ops": {"url": "127.0.0.1/hunter2"}}}, "starts with http"),
        ({"slack": {"ops": {"url": "http://127.0.0.1:x/hunter2"}}}, "starts with http"),
        ({"alertmanager": {"a": {"url": "http://127.0.0.1", "token": "hunter2\né"}}}, "one line"),
        ({"webhook": {"ops": {"url": "http://127.0.0.1/", "secret": "hunter2"}}}, "openssl rand"),
        (
            {kind: {"Ops": {"url": "http://127.0.0.1/"}} for kind in ("slack", "alertmanager")},
            "both named ops",
        ),
    ],
)
def test_bad_settings_are_explained_without_their_secrets(table, message):
    with pytest.raises(ValidationError, match=message) as caught:
        DeliverSettings(**table)
    assert "hunter2" not in str(caught.value)


@pytest.mark.server
async def test_a_real_alertmanager_sees_an_incident_fire_rise_and_resolve(tmp_path, server):
    config = f"""
route: {{receiver: hook, group_by: [incident_id], group_wait: 0s, group_interval: 1s}}
receivers: [{{name: hook, webhook_configs: [{{url: "{server.url}"}}]}}]
"""
    medium = raised(identifier="ACM-2", url="http://127.0.0.1:3100/ACM/issues/ACM-2")
    high = raised(at=time.time() - START + 3600, severity="high", url="http://bad host/%zz")

    def passed_on(status):
        return [it.json for it in server.requests if it.json["status"] == status]

    with alertmanager(tmp_path, config) as manager:
        async with endpoint("alertmanager", f"{manager.url}/api/v2/alerts") as pager:
            assert "answers" in await pager.reach()
            await pager.send(notice(medium))
            await pager.send(notice(medium))
            [alert] = manager.firing()
            assert (alert["labels"]["identifier"], alert["generatorURL"]) == ("ACM-2", medium.url)
            assert alert["annotations"]["description"] == medium.reason
            eventually(lambda: passed_on("firing"))

            await pager.send(notice(high, medium))
            assert [it["labels"]["severity"] for it in manager.firing()] == ["high"]
            assert not passed_on("resolved")

            await pager.send(notice(resolved(at=time.time() - START), medium, high))
            assert manager.firing() == []
            eventually(lambda: passed_on("resolved"))

            await pager.test()
            assert [it["labels"]["cause"] for it in manager.firing()] == ["test"]
