"""`wakewatch up` beside a real Paperclip, PostgreSQL, Kafka and Alertmanager."""

import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.support.alertmanager import alertmanager
from tests.support.paperclip import PERSON
from tests.support.processes import WAKEWATCH, environment, eventually, free_port, running

pytestmark = [pytest.mark.server, pytest.mark.kafka, pytest.mark.timeout(600)]


@pytest.fixture
def up(paperclip, company, kafka_settings, tmp_path):
    """Runs wakewatch, live, on that company. It yields a way to wait that notices a crash."""

    @contextmanager
    def started(more_settings):
        port, config, log = free_port(), tmp_path / "wakewatch.toml", tmp_path / "wakewatch.log"
        config.write_text(f"""
            worker.port = 0
            web.port = 0
            ingest.enabled = false
            deliver.port = 0
            deliver.dry_run = false
            {more_settings}
            [paperclip]
            database_url = "{paperclip.database_url}"
            api_url = "{paperclip.url}"
            companies = ["{company.prefix}"]
            hand_off_to = "{PERSON}"
            poll_every = "1s"
            verify_for = "3s"
            port = {port}
        """)

        def until(check, what):
            found = eventually(lambda: process.poll() is not None or check(), 200, what)
            assert process.poll() is None, "wakewatch has ended"
            return found

        command, env = [*WAKEWATCH, "up", "--config", config], environment(kafka_settings)
        with (
            log.open("w") as output,
            running(command, env=env, stdout=output, stderr=subprocess.STDOUT) as process,
        ):
            try:
                until(lambda: is_ready(port), "the follower")
                yield until
            finally:
                print(log.read_text()[-6000:])

    return started


def is_ready(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).is_success
    except httpx.TransportError:
        return False


def test_the_stuck_issues_reach_a_person_and_the_healthy_are_untouched(company, up, tmp_path):
    agents = {name: company.hire(name) for name in ("finisher", "batch", "noop", "crasher")}
    fired = set()

    def firing():
        issues = {alert["labels"].get("issue_id") for alert in alerts.firing()}
        fired.update(issues)
        return issues

    with alertmanager(tmp_path) as alerts:
        quick = f"""
            deliver.alertmanager.test.url = "{alerts.url}"
            rules.settle = "8s"
            rules.resolve_after = "15s"
            rules.stranded.escalate_after = "10s"
        """
        with up(quick) as until:
            issues = {name: company.give(agent, name) for name, agent in agents.items()}
            healthy = {issues["finisher"], issues["batch"]}
            stuck = {issues["noop"], issues["crasher"]}
            until(lambda: firing() and fired >= stuck, "both alerts to fire")
            until(lambda: not firing(), "the alerts to be resolved")
            until(lambda: company.issue(issues["batch"])["status"] == "done", "the batch")
            firing()

    assert fired == stuck
    for issue in stuck:
        assert company.issue(issue)["assigneeUserId"] == PERSON
        assert len(company.our_comments(issue)) == 1
        assert company.live_runs(issue) == []
        last_run = max(datetime.fromisoformat(run["createdAt"]) for run in company.runs(issue))
        assert datetime.now(UTC) - last_run > timedelta(seconds=10), "a whole scheduler tick"
    for issue in healthy:
        assert (company.issue(issue)["status"], company.our_comments(issue)) == ("done", [])
        assert company.issue(issue)["assigneeUserId"] is None
    assert all(company.agent_status(agent) != "paused" for agent in agents.values())


def test_an_issue_left_with_no_run_is_requeued_and_finishes(company, up):
    agent = company.hire("until_requeued")
    supervised = """
        supervisor = {stage = "named", act_on = ["stranded"], interval = "2s", patience = "5s"}
        rules.stranded.escalate_after = "5s"
    """
    with up(supervised) as until:
        issue = company.give(agent)
        until(lambda: company.issue(issue)["status"] == "blocked", "Paperclip to give up")
        until(lambda: company.issue(issue)["status"] == "done", "the requeued run")
    runs = [company.call("GET", f"/heartbeat-runs/{run['runId']}") for run in company.runs(issue)]
    assert [run["contextSnapshot"]["wakeReason"] for run in runs].count("wakewatch_requeue") == 1
    assert company.our_comments(issue) == []
