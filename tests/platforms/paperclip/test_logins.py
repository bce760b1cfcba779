"""What Paperclip answers where it has logins, or chats. The shapes are those of its source."""

import pytest

from tests.platforms.paperclip.test_destination import Notebook, escalation
from tests.support.providers import Answer, serving
from wakewatch.destination import NeedsPerson
from wakewatch.platforms.paperclip import checks
from wakewatch.platforms.paperclip.api import Api
from wakewatch.platforms.paperclip.destination import from_settings
from wakewatch.settings import Settings

ME = "/api/cli-auth/me"


@pytest.fixture
def server():
    with serving() as made:
        made.routes["/api/companies"] = [{"id": "c", "issuePrefix": "ACM"}]
        made.routes["/api/companies/c/user-directory"] = {"users": [{"principalId": "u"}]}
        table = {"api_url": made.url, "api_key": "a-board-key", "hand_off_to": "u"}
        made.settings = Settings().changed(paperclip=table)
        yield made


def member(role):
    memberships = [{"companyId": "c", "membershipRole": role}]
    return {"userId": "u", "source": "board_key", "memberships": memberships}


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (member("admin"), "ok", "can take issues"),
        (member("operator") | {"isInstanceAdmin": True}, "ok", "can take issues"),
        (member("operator"), "warning", "neither pause nor wake"),
        (member("viewer"), "failed", "can change nothing"),
        (Answer({"error": "Board authentication required"}, 401), "failed", "has not expired"),
        (Answer({"error": "This hostname is not allowed."}, 403), "failed", "and not the key"),
        (Answer({"error": "Viewer access is read-only"}, 403), "failed", "lacks that right"),
    ],
)
async def test_doctor_says_what_the_key_cannot_do_and_why(server, answer, status, words):
    server.routes[ME] = answer
    finding = (await checks.check(server.settings))[-1]
    assert (finding.status, words in finding.detail) == (status, True), finding


async def test_a_chat_is_left_to_the_other_destinations(server):
    chat = {"id": "i", "companyId": "c", "identifier": "ACM-1", "status": "in_progress"}
    server.routes["/api/issues/ACM-1"] = chat | {"assigneeAgentId": "a", "conversationAgentId": "a"}
    server.routes["/api/issues/i/comments"] = []
    destination = from_settings(server.settings)
    with pytest.raises(NeedsPerson, match="ACM-1 is a chat"):
        await destination.deliver(escalation("ACM-1"), Notebook())
    await destination.close()


@pytest.mark.parametrize("date", ["soon", "Mon, 02 Mar 2026 09:30:00 -0000"])
async def test_a_proxys_odd_date_leaves_the_clock_usable(server, monkeypatch, date):
    monkeypatch.setattr(server.RequestHandlerClass, "date_time_string", lambda _: date)
    api = Api(server.settings.paperclip)
    assert await api.call("GET", "companies")
    await api.close()
    assert api.time.tzinfo
