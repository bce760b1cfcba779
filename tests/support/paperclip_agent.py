"""Scripted agents for Paperclip's `process` adapter: `paperclip_agent.py BEHAVIOUR API_URL`."""

import json
import os
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener


def call(method, path, token=True, **body):
    headers = {"Content-Type": "application/json"}
    if token:
        headers["Authorization"] = f"Bearer {os.environ['PAPERCLIP_API_KEY']}"
        headers["X-Paperclip-Run-Id"] = os.environ["PAPERCLIP_RUN_ID"]
    data = json.dumps(body).encode() if body else None
    request = Request(sys.argv[2].rstrip("/") + path, data, headers, method=method)
    with build_opener(ProxyHandler({})).open(request) as response:
        return json.load(response)


def count(name):
    """How many times this has been called with that name, over all of the agent's runs."""
    with Path(name).open("a") as tally:
        tally.write(".")
        return tally.tell()


def check_out(issue):
    statuses = ["todo", "backlog", "blocked", "in_progress"]
    agent = os.environ["PAPERCLIP_AGENT_ID"]
    call("POST", f"{issue}/checkout", agentId=agent, expectedStatuses=statuses)


def write_document(issue, key):
    call("PUT", f"{issue}/documents/{key}", title=key, format="markdown", body=f"All of {key}.")


def finisher(issue, context):
    write_document(issue, "result")
    call("PATCH", issue, status="done", comment="Finished.")


def batch(issue, context):
    """One document a run, over several of Paperclip's continuations."""
    part = count("parts")
    write_document(issue, f"part-{part}")
    if part == 1:  # or else the third run would be one that may not write documents
        soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 5))
        call("PATCH", issue, executionPolicy={"monitor": {"nextCheckAt": soon}})
    done = {"status": "done"} if part == 4 else {}
    call("PATCH", issue, comment=f"Part {part} is written.", **done)


def noop(issue, context):
    pass


def crasher(issue, context):
    time.sleep(1)  # leaves the machine some time for the test
    sys.exit(1)


def hanger(issue, context):
    print("Starting.", flush=True)
    time.sleep(600)


def selfwake(issue, context):
    """Its comment, made without its token, passes for a person's and wakes it again."""
    time.sleep(1)
    call("POST", f"{issue}/comments", token=False, body="No change yet.")


def grabber(issue, context):
    """Its first run checks the issue out again whenever a person has it, as a slow start would."""
    Path("started").touch()
    while True:
        if call("GET", issue)["assigneeUserId"]:
            check_out(issue)
        time.sleep(0.5)


def until_requeued(issue, context):
    """It only talks, so Paperclip soon blocks the issue and wakes nobody."""
    if context.get("wakeReason") == "wakewatch_requeue":
        finisher(issue, context)
    else:
        call("POST", f"{issue}/comments", body="Thinking about it.")


if __name__ == "__main__":
    context = call("GET", f"/heartbeat-runs/{os.environ['PAPERCLIP_RUN_ID']}")["contextSnapshot"]
    issue = f"/issues/{context['issueId']}"
    # With no checkout, Paperclip gives up after a few runs.
    if sys.argv[1] != "until_requeued" or context.get("wakeReason") == "wakewatch_requeue":
        check_out(issue)
    globals()[sys.argv[1]](issue, context)
