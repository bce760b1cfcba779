"""Acting on a real Paperclip."""

from datetime import UTC, datetime
from uuid import uuid4

import pytest

from tests.support.paperclip import PERSON, RUNS_OUTLIVE_HAND_OFFS
from tests.support.processes import eventually, free_port
from wakewatch.destination import NeedsPerson, Notice, NotNeeded, Refused, TryAgain
from wakewatch.platforms.paperclip import checks
from wakewatch.platforms.paperclip.comment import comment_on
from wakewatch.platforms.paperclip.destination import from_settings
from wakewatch.settings import Settings
from wakewatch_schemas import EscalationRaised, Evidence, IssueCommand

pytestmark = pytest.mark.server


class Killed(BaseException):
    """The process ends here."""


class Notebook:
    def __init__(self):
        self.notes = {}

    async def write(self, key, text):
        self.notes = {k: v for k, v in (self.notes | {key: text}).items() if v is not None}


@pytest.fixture
def notebook():
    return Notebook()


@pytest.fixture
async def destination(paperclip):
    """Makes destinations, as so many processes would."""
    made = []

    def make(**more):
        usual = {"api_url": paperclip.url, "hand_off_to": PERSON, "verify_for": 2}
        made.append(from_settings(Settings().changed(paperclip=usual | more)))
        return made[-1]

    yield make
    for each in made:
        await each.close()


def about(identifier):
    fleet = identifier.partition("-")[0]
    return {"id": uuid4().hex, "time": datetime.now(UTC), "fleet": fleet, "issue_id": identifier}


def escalation(identifier, **more):
    fields = {
        "incident_id": uuid4().hex,
        "scope": "issue",
        "severity": "medium",
        "cause": "crash_loop",
        "action": "hand_off",
        "reason": "The last 5 runs failed.",
        "evidence": Evidence(runs=5, failed_runs=5),
    }
    raised = EscalationRaised(**about(identifier) | fields | more)
    return Notice(raised.id, raised)


def command(kind, identifier, **more):
    fields = {"type": f"command.{kind}", "cause": "stranded", "attempt": 1, "dry_run": False}
    given = IssueCommand(**about(identifier) | fields | more)
    return Notice(given.id, given)


def grabbed(company, paperclip):
    """An agent, and its issue, whose live run takes the issue back from any person."""
    if not RUNS_OUTLIVE_HAND_OFFS:
        pytest.skip("this release cancels the run itself")
    agent = company.hire("grabber")
    issue = company.give(agent)
    eventually((paperclip.folder / f"{company.prefix}-grabber/started").exists)
    return agent, issue


def idle_issue(company):
    """An agent's issue that has no run, since the agent is paused."""
    agent = company.hire("noop")
    company.call("POST", f"/agents/{agent}/pause")
    return agent, company.give(agent)


async def test_a_run_that_takes_the_issue_back_is_stopped(
    company, paperclip, destination, notebook
):
    agent, issue = grabbed(company, paperclip)
    notice = escalation(issue, agent_id=agent)
    assert "after pausing" in await destination().deliver(notice, notebook)
    assert "still with a person" in await destination().deliver(notice, notebook)
    assert company.issue(issue)["assigneeUserId"] == PERSON
    assert company.agent_status(agent) != "paused" and notebook.notes == {}
    assert company.live_runs(issue) == []
    [comment] = company.our_comments(issue)
    assert "The last 5 runs failed." in comment and "Runs: 5" in comment


async def test_a_hand_off_that_will_not_stick_says_so(company, paperclip, destination, notebook):
    agent, issue = grabbed(company, paperclip)
    with pytest.raises(NeedsPerson, match=f"{issue} will not stay.*Pause agent {agent}"):
        await destination(may_pause=False).deliver(escalation(issue), notebook)
    assert company.agent_status(agent) != "paused"


@pytest.mark.parametrize(
    ("last_write", "paused_again", "stays_paused"),
    [(1, False, False), (2, False, False), (2, True, True)],
)
async def test_after_a_crash_only_our_own_pause_is_ended(
    company, paperclip, destination, notebook, last_write, paused_again, stays_paused
):
    agent, issue = grabbed(company, paperclip)
    dying, writes, write = destination(), [], notebook.write

    async def fatal(key, text):
        writes.append(text)
        if len(writes) <= last_write:
            await write(key, text)
        if len(writes) == 2:
            await dying.close()  # it can do nothing more
            raise Killed

    notebook.write = fatal
    with pytest.raises((Killed, RuntimeError)):
        await dying.deliver(escalation(issue), notebook)
    assert company.agent_status(agent) == "paused"
    if paused_again:
        company.call("POST", f"/agents/{agent}/resume")
        company.call("POST", f"/agents/{agent}/pause")

    notebook.write = write
    await destination().recover(notebook)
    assert (company.agent_status(agent) == "paused") == stays_paused
    assert notebook.notes == {}


async def test_what_a_person_did_is_left_alone(company, destination, notebook):
    agent, issue = idle_issue(company)
    deliver, notice = destination(hand_off_to="Local@Paperclip.local").deliver, escalation(issue)
    with pytest.raises(NotNeeded, match="agent is paused"):
        await deliver(command("requeue", issue), notebook)
    with pytest.raises(NotNeeded, match="a person has given"):
        await deliver(escalation(issue, agent_id="the-agent-before"), notebook)

    assert await deliver(notice, notebook) == f"handed to {PERSON}"
    assert company.agent_status(agent) == "paused"
    with pytest.raises(NotNeeded, match="no longer an agent's"):
        await deliver(escalation(issue), notebook)
    company.call("PATCH", f"/issues/{issue}", assigneeAgentId=agent, assigneeUserId=None)
    with pytest.raises(NotNeeded, match="a person has given"):
        await deliver(notice, notebook)
    company.call("PATCH", f"/issues/{issue}", status="done")
    with pytest.raises(NotNeeded, match="closed"):
        await deliver(escalation(issue), notebook)
    assert len(company.our_comments(issue)) == 1


async def test_another_fleets_issue_of_the_same_name_is_left_alone(company, destination, notebook):
    _, issue = idle_issue(company)
    for notice in (escalation(issue, fleet="elsewhere"), escalation("NONE-1")):
        with pytest.raises(NotNeeded):
            await destination().deliver(notice, notebook)
    assert company.issue(issue)["assigneeUserId"] is None


async def test_an_issue_that_a_person_blocked_is_not_requeued(company, destination, notebook):
    agent, issue = idle_issue(company)
    blocker = company.call("POST", f"/companies/{company.id}/issues", title="First", status="todo")
    company.call("PATCH", f"/issues/{issue}", status="blocked", blockedByIssueIds=[blocker["id"]])
    company.call("POST", f"/agents/{agent}/resume")
    with pytest.raises(NotNeeded, match="blocked on purpose"):
        await destination().deliver(command("requeue", issue), notebook)


async def test_abort_cancels_the_named_run_and_no_later_one(company, destination, notebook):
    issue = company.give(company.hire("hanger"))
    [run] = eventually(lambda: [it for it in company.live_runs(issue) if it["startedAt"]])
    notice = command("abort", issue, run_id=run["id"])
    await destination().deliver(notice, notebook)
    assert company.call("GET", f"/heartbeat-runs/{run['id']}")["status"] == "cancelled"
    with pytest.raises(NotNeeded):
        await destination().deliver(notice, notebook)


async def test_a_wrong_person_key_or_address_is_named(company, paperclip, destination, notebook):
    _, issue = idle_issue(company)
    with pytest.raises(Refused, match=f"no member.*{PERSON}"):
        await destination(hand_off_to="nobody").deliver(escalation(issue), notebook)
    with pytest.raises(TryAgain, match="no answer from Paperclip"):
        await destination(api_url=f"http://127.0.0.1:{free_port()}").test()
    with pytest.raises(TryAgain):
        await destination(api_url=f"{paperclip.url}/wrong").deliver(escalation(issue), notebook)

    async def doctor(key):
        table = {"database_url": paperclip.database_url, "api_url": paperclip.url, "api_key": key}
        return await checks.check(Settings().changed(paperclip=table | {"hand_off_to": PERSON}))

    key = company.call("POST", "/board-api-keys", name="wakewatch")["token"]
    assert {finding.status for finding in await doctor(key)} == {"ok"}
    refused = (await doctor("not-a-real-key"))[-1]
    assert refused.status == "failed" and "api_key" in refused.detail


def test_it_is_a_dry_run_until_switched_on_and_takes_only_what_it_can_do():
    assert from_settings(Settings()) is None
    made = from_settings(Settings().changed(paperclip={"hand_off_to": PERSON}))
    assert made.dry_run
    assert made.describe(escalation("ACM-2")).startswith(f"would hand ACM-2 to {PERSON}")
    assert made.takes(escalation("ACM-2").output) and made.takes(command("abort", "ACM-2").output)
    assert not made.takes(escalation("ACM-2", action="notify").output)
    assert not made.takes(escalation("../agents").output)
    assert not made.takes(command("replan", "ACM-2").output)


def test_an_agents_words_stay_text_in_the_comment():
    words = "`\n# [@CEO](agent://1234) ![x](http://example.test) <b>"
    comment = comment_on(escalation("ACM-2", reason=words, last_error=words).output)
    assert "@CEO" not in comment and "agent://" not in comment and "\n#" not in comment
    quote, error = (line for line in comment.splitlines() if "example.test" in line)
    assert "![" not in quote and "\\<b\\>" in quote
    assert error.count("`") == 2
