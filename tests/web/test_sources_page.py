"""The Data sources view in Chromium, for two operators, with a real board, worker and provider."""

import json
import os
import re
import time
from contextlib import ExitStack
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support import providers
from tests.support.processes import WAKEWATCH, eventually, free_port, running
from tests.support.providers import Answer, rates
from tests.web.browser import watched_page
from tests.web.rigs import LiveBoard
from wakewatch.settings import Settings

pytestmark = [pytest.mark.kafka, pytest.mark.server, pytest.mark.xdist_group("sources page")]

MARKUP = "<img src=x onerror=alert(1)>&amp;"
SOURCES = ["moved", "limited", "undone", "refusing", "ending", "leaving"]


class Stack:
    """It starts with a mistake in its file, which must stop nothing."""

    def __init__(self, held, broker, folder):
        self.provider = held.enter_context(providers.serving())
        self.provider.routes = {f"/v1/{it}": rates() for it in SOURCES}
        self.file = folder / "sources.yaml"
        self.file.write_text("sources: [")
        kafka = {"broker": broker, "prefix": f"t{uuid4().hex[:8]}.", "partitions": 1}
        self.board = LiveBoard(
            Settings().changed(kafka=kafka),
            folder,
            WAKEWATCH_DATASOURCES__FILE=str(self.file),
            WAKEWATCH_DATASOURCES__ALLOW_PRIVATE='["127.0.0.1/32"]',
            WAKEWATCH_DATASOURCES__RECHECK="0.1",
            WAKEWATCH_DATASOURCES__VERIFY_GAP="0",
            WAKEWATCH_WORKER__PORT=str(free_port()),
        )
        held.enter_context(running([*WAKEWATCH, "worker"], env=self.board.env, cwd=folder))
        held.enter_context(self.board)
        self.at_the_start = self.board.http.get("/datasources/health").text
        self.save(SOURCES)
        eventually(lambda: self.board.http.get("/datasources/health").is_success)
        eventually(lambda: all(it["status"] for it in self.board.get("/datasources/health")))

    def url(self, source, version=1):
        return f"{self.provider.url}/v{version}/{source}"

    def save(self, names, *more):
        usual = {"interval": "1h", "profile": providers.RATES_PROFILE}
        sources = [
            {"id": it, "name": f"{it} {MARKUP}", "endpoint": self.url(it)} | usual for it in names
        ]
        self.file.write_text(json.dumps({"sources": [*sources, *more]}))
        os.utime(self.file, (0, time.time() - 5))  # so that it is taken up at once

    def answers(self, source, answer):
        """From now on. The first check is made for it, and the schedule makes the rest."""
        self.provider.routes[f"/v1/{source}"] = answer
        self.board.change("POST", f"/datasources/{source}/health-check").raise_for_status()

    def in_force(self, source):
        return self.board.get(f"/datasources/{source}/endpoint")["endpoint"]


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    with ExitStack() as held:
        yield Stack(held, broker, tmp_path_factory.mktemp("sources"))


class Operator:
    def __init__(self, page):
        self.page, self.main, self.dialog = page, page.locator("main"), page.locator("dialog")
        self.toast = page.locator("#toast")

    def opens(self, button, within=None, **fields):
        (within or self.main).get_by_role("button", name=button, exact=True).click()
        for name, value in fields.items():
            self.dialog.locator(f"[name={name}]").fill(value)
        return self

    def confirms(self):
        self.dialog.locator("[type=submit]").click()
        expect(self.dialog).to_have_count(0)

    def is_refused(self, words):
        self.dialog.locator("[type=submit]").click()
        expect(self.dialog.get_by_role("alert")).to_contain_text(words)
        self.dialog.get_by_role("button", name="Cancel").click()

    def row(self, table, text):
        return self.main.get_by_role("table", name=table).get_by_role("row").filter(has_text=text)

    def fits_a_phone(self):
        self.page.set_viewport_size({"width": 360, "height": 740})
        return self.page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.fixture
def at(stack, browser):
    """Someone who is signed in, and looks at a source."""
    with ExitStack() as contexts:

        def operator(name, source):
            page = contexts.enter_context(watched_page(browser))
            kept = {"wakewatch.token": stack.board.token, "wakewatch.name": name}
            page.add_init_script(f"Object.assign(localStorage, {json.dumps(kept)})")
            page.goto(f"{stack.board.url}/#/sources?id={source}")
            return Operator(page)

        yield operator


def test_a_repair_from_rejection_to_rollback(stack, at):
    stack.provider.routes["/v2/moved"] = rates()
    stack.answers("moved", Answer("", 404))
    ana, bo = at("ana", "moved"), at("bo", "moved")
    proposals = ana.main.locator("article")
    bo.opens("Approve")
    ana.opens("Reject").confirms()
    bo.is_refused("ana has rejected that proposal meanwhile")

    ana.opens("Look for a repair").confirms()
    expect(ana.toast).to_contain_text("Nothing was found")
    expect(ana.main).to_contain_text(f"{stack.url('moved', 2)}: rejected by ana")
    expect(ana.main).to_contain_text(f"{stack.url('moved', 3)}: failed: HTTP 404")
    expect(proposals).to_have_count(1)

    ana.opens("Look for a repair").dialog.get_by_role("combobox").select_option("true")
    ana.confirms()
    expect(proposals.first).to_contain_text("Proposed before: rejected by ana")
    ana.opens("Approve").confirms()
    ana.opens("Apply").confirms()
    expect(proposals.first.locator(".badge")).to_have_text("Applied")
    assert stack.in_force("moved") == stack.url("moved", 2)
    assert ana.fits_a_phone()

    [override] = stack.board.get("/datasources/moved/overrides")
    stack.board.change("DELETE", f"/datasources/moved/overrides/{override['id']}")
    expect(proposals.last.locator(".badge")).to_have_text("Rejected")
    expect(proposals.filter(has_text="Rolled back").first).to_be_visible()


def test_two_people_undo_one_mistake_and_the_good_override_stays(stack, at):
    good, mistake = stack.url("undone", 2), stack.url("undone", 3)
    stack.provider.routes |= {"/v2/undone": rates(), "/v3/undone": rates()}
    ana, bo = at("ana", "undone"), at("bo", "undone")
    bo.opens("Set an override", endpoint=mistake, reason="a guess")
    ana.opens("Set an override", endpoint=good, reason="they moved").confirms()
    bo.is_refused(f"the endpoint has become {good} meanwhile")
    expect(bo.row("Overrides", good)).to_contain_text("In force")
    older = stack.board.get("/datasources/undone/health")  # than the overrides fetched beside it
    ana.page.route("**/undone/health", lambda route: route.fulfill(json=older))
    bo.opens("Set an override", endpoint=mistake, reason="a guess").confirms()

    for operator in (ana, bo):
        operator.opens("Roll back", operator.row("Overrides", mistake))
        expect(operator.dialog).to_contain_text(f"Collectors will use {good}.")
    ana.confirms()
    bo.is_refused("ana has rolled back that override meanwhile")
    assert stack.in_force("undone") == good

    ana.opens("Switch on").confirms()
    assert stack.in_force("undone") == mistake
    ana.opens("Roll back", ana.row("Overrides", mistake))
    expect(bo.row("Overrides", good)).to_contain_text("Covered")
    bo.opens("Delete", bo.row("Overrides", good)).confirms()
    ana.is_refused(f"would now put {stack.url('undone')} in force, not {good}")
    assert stack.in_force("undone") == mistake


def test_a_source_that_says_to_wait_is_down_and_is_not_said_to_be_checked(stack, at):
    stack.provider.routes["/v1/limited"] = Answer("", 429, headers={"Retry-After": "3600"})
    ana, bo = at("ana", "limited"), at("bo", "limited")
    bo.opens("Check now")
    ana.opens("Check now").confirms()
    expect(ana.toast).to_have_text("Rate limited: HTTP 429 Too Many Requests.")
    bo.confirms()
    expect(bo.toast).to_contain_text("Not checked. The provider has told us to wait until")
    assert stack.provider.paths.count("/v1/limited") == 2
    expect(ana.row("Data sources", f"limited {MARKUP}")).to_contain_text("Rate limited")
    expect(ana.main.get_by_role("button", name="Check now")).to_have_count(0)


def test_an_incident_has_the_present_cause_and_leads_to_its_own_source(stack, at):
    def incident():
        found = stack.board.get("/incidents")["items"]
        return next((it["incident_id"] for it in found if it["source_id"] == "refusing"), None)

    stack.answers("refusing", Answer("", 500))
    ana = at("ana", "ending")
    ana.page.goto(f"{stack.board.url}/#/incident?id={eventually(incident)}")
    expect(ana.main).to_contain_text("HTTP 500")
    stack.answers("refusing", Answer("", 401))
    expect(ana.main).to_contain_text(re.compile(r"is down \(auth_required\).*HTTP 401"))
    ana.main.get_by_role("link", name="Open the data source").click()
    expect(ana.main.locator("[data-landing]")).to_have_text(f"refusing {MARKUP}")


def test_a_sunset_shows_on_a_healthy_source(stack, at):
    stack.answers("ending", Answer(rates(), headers={"Sunset": "Wed, 01 Jul 2099 00:00:00 GMT"}))
    row = at("ana", "ending").row("Data sources", f"ending {MARKUP}")
    expect(row).to_contain_text(re.compile("Healthy.*ends on 2099-07-01"))


def test_a_mistake_in_the_file_shows_and_a_removed_source_leaves_the_rest(stack, at):
    assert "sources.yaml, line" in stack.at_the_start
    ana = at("ana", "leaving")
    stack.save(SOURCES, {"id": "new", "endpont": "x"})
    expect(ana.main).to_contain_text(re.compile("has a mistake.*did you mean endpoint"))
    expect(ana.row("Data sources", MARKUP)).to_have_count(len(SOURCES))
    assert ana.fits_a_phone()

    stack.save(SOURCES[:-1])
    expect(ana.main).to_contain_text("leaving is not in the sources file")
    expect(ana.main).not_to_contain_text("has a mistake")
    expect(ana.row("Data sources", MARKUP)).to_have_count(len(SOURCES) - 1)
