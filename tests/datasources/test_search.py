"""Finding where an endpoint went: by discovery, and by a scripted model."""

import json
from datetime import UTC, datetime

import pytest

from tests.support.providers import PUBLIC, Answer, page, rates, redirect, serving, target
from wakewatch.datasources.checks.probe import probe
from wakewatch.datasources.repair.agent import Agent
from wakewatch.datasources.repair.leads import version_bumps
from wakewatch.datasources.repair.search import Search
from wakewatch.datasources.state.lasting import record_result
from wakewatch.datasources.state.record import Change, SourceState
from wakewatch.settings import Settings

API = "https://api.rates.test"
SETTINGS = Settings().changed(datasources={"verify_gap": 0})
GONE = Answer("", 410)


async def broken(network, api, routes, **source):
    """A search for a source that was checked once before its provider changed to these routes."""
    source = target(trusted_domains=["rates.test"], **source)
    fetcher, endpoint = network.fetcher(), source.in_force().endpoint
    change = Change(SourceState(source_id="rates"), datetime.now(UTC))
    for answers in (api.routes, {"/v1/rates": GONE} | routes):
        api.routes = answers
        look = await probe(fetcher, source, endpoint, "operator")
        record_result(change, look.result, look.shape, endpoint, SETTINGS.datasources)
    return Search(fetcher, source, change.state, look, SETTINGS.datasources)


@pytest.mark.parametrize(
    ("endpoint", "first"),
    [
        ("https://a.test/v1/x?n=1", "https://a.test/v2/x?n=1"),
        ("https://a.test/data/2.5/x", "https://a.test/data/2.6/x"),
        ("https://a.test/api/3/x", "https://a.test/api/4/x"),
        ("https://api-v1.a.test/x", "https://api-v2.a.test/x"),
        ("https://a.test/x?version=9", "https://a.test/x?version=10"),
        ("https://a.test/rates_v1.csv", "https://a.test/rates_v2.csv"),
        ("https://a.test/2026/12/dev1", None),
    ],
)
def test_version_bumps(endpoint, first):
    assert next((lead.url for lead in version_bumps(endpoint)), None) == first


@pytest.mark.parametrize(
    ("routes", "found", "evidence"),
    [
        ({}, "/v3/rates", []),
        (
            {"/v1/rates": Answer("", 410, headers={"Link": "</fx>; rel=successor-version"})},
            "/fx",
            ["/v1/rates"],
        ),
        (
            {"/v1/rates": Answer({"error": f"Moved to {API}/fx/rates."}, 404)},
            "/fx/rates",
            ["/v1/rates"],
        ),
        (
            {
                "/v1/rates": Answer("", 410, headers={"Link": '</bye>; rel="sunset"'}),
                "/bye": page(f"<p>The base is now <code>{API}/open/v7</code>"),
            },
            "/open/v7/rates",
            ["/bye"],
        ),
        (
            {
                "/": page("<a href=/guide>API docs</a>"),
                "/guide": page("<a href=/fx/rates>Rates</a>"),
            },
            "/fx/rates",
            ["/guide"],
        ),
        ({"/v1/": redirect("/stable/")}, "/stable/rates", ["/v1/"]),
    ],
    ids=["version", "link", "error body", "sunset page", "provider's pages", "moved folder"],
)
async def test_discovery(network, api, routes, found, evidence):
    wrong = {"/v2/rates": rates(without=["rate"])}
    search = await broken(network, api, routes | wrong | {found: rates()})

    [proposal] = await search.discover()

    assert (proposal.old_endpoint, proposal.candidate_endpoint) == (f"{API}/v1/rates", API + found)
    assert proposal.evidence_urls == [API + it for it in evidence]
    assert (proposal.similarity, proposal.verifications, api.paths.count(found)) == (1, 3, 3)


async def test_a_redirect_is_remembered_after_the_old_endpoint_has_gone(network, api):
    moved = Answer(rates(), headers={"Sunset": "Wed, 01 Jul 2026 00:00:00 GMT"})
    api.routes = {"/v1/rates": redirect("/fx"), "/fx": moved}

    [proposal] = await (await broken(network, api, {"/fx": rates(symbol="x")})).discover()

    assert proposal.candidate_endpoint == f"{API}/fx"
    assert 0.8 < proposal.similarity < proposal.confidence < 0.9
    assert "01 Jul 2026" in proposal.evidence_summary


async def test_a_candidate_that_passes_only_once_is_not_proposed(network, api):
    answers = iter([rates(), GONE])
    assert (
        await (await broken(network, api, {"/v2/rates": lambda _: next(answers)})).discover() == []
    )


async def test_a_search_stops_asking_a_host_that_says_to_wait(network, api):
    assert await (await broken(network, api, {"/v1/": Answer("", 429)})).discover() == []
    assert api.paths[-1] == "/v1/"


async def test_links_lead_nowhere_untrusted_or_private_and_carry_no_credentials(network, api):
    evil, inside = network.host("evil.test"), network.host("in.rates.test", "10.0.0.7")
    cdn = network.host("cdn.rates.test")
    evil.routes = inside.routes = cdn.routes = {"/v1/rates": rates()}
    links = [
        f"<a href='https://{it}/v1/rates'>x</a>"
        for it in ("evil.test", "in.rates.test", "cdn.rates.test")
    ]
    secret = {"endpoint": API + "/v1/rates?base=EUR&key=${KEY}", "headers": {"X-Key": "${KEY}"}}
    search = await broken(
        network, api, {"/": page("".join(links))}, environment={"KEY": "s3cr3t"}, **secret
    )

    [proposal] = await search.discover()

    assert proposal.candidate_endpoint == "https://cdn.rates.test/v1/rates?base=EUR"
    assert (evil.asked, inside.asked, set(network.dialled)) == ([], [], {PUBLIC})
    assert "s3cr3t" not in repr(cdn.asked)


@pytest.fixture
def model():
    """An OpenAI-compatible endpoint that makes the tool calls in its `script`, one in each turn."""
    with serving() as server:

        def answer(_):
            message = {"content": "I cannot find it."}
            if server.script:
                name, arguments = server.script.pop(0)
                function = {"name": name, "arguments": json.dumps(arguments)}
                message = {"tool_calls": [{"id": "c", "function": function}]}
            return {"choices": [{"message": message}]}

        server.routes["/chat/completions"] = answer
        server.settings = SETTINGS.changed(model={"base_url": server.url, "name": "scripted"})
        server.told = lambda: [
            it["content"]
            for it in json.loads(server.asked[-1].body)["messages"]
            if it["role"] in ("user", "tool")
        ]
        yield server


async def test_the_model_searches_reads_and_proposes(network, api, model):
    routes = {
        "/sitemap.xml": Answer(f"<urlset><loc>{API}/news/quotes</loc></urlset>", type="text/xml"),
        "/news/quotes": page("<p>Use /q instead, with your key s3cr3t.</p>"),
        "/old": rates(without=["code"]),
        "/q": rates(),
    }
    source = {"name": "Exchange rates", "collector": "fx", "headers": {"X-Key": "s3cr3t"}}
    search = await broken(network, api, routes, **source)
    evidence = [f"{API}/news/quotes", f"{API}/never-read"]
    model.script = [
        ("search", {"query": "quotes"}),
        ("read_page", {"url": evidence[0]}),
        ("propose", {"url": f"{API}/old", "reason": "a guess"}),
        (
            "propose",
            {"url": f"{API}/q", "reason": "news", "confidence": 1, "evidence_urls": evidence},
        ),
    ]

    assert await search.discover() == []
    proposal = await Agent(search, model.settings).find()

    assert (proposal.candidate_endpoint, proposal.author) == (f"{API}/q", "model:scripted")
    assert (proposal.evidence_urls, proposal.confidence) == (evidence[:1], 0.8)
    task, hits, text, refusal = model.told()
    for given in (
        "Exchange rates",
        "fx",
        f"{API}/v1/rates",
        "HTTP 410",
        "data[].rate",
        "rates.test",
    ):
        assert given in task
    assert evidence[0] in hits
    assert "Use /q instead" in text
    assert "missing data[].code" in refusal
    assert "s3cr3t" not in repr(model.asked)


async def test_a_misled_model_can_reach_nothing(network, api, model):
    network.addresses["in.rates.test"] = ["10.0.0.7"]
    search = await broken(
        network, api, {}, headers={"X-Key": "${KEY}"}, environment={"KEY": "s3cr3t"}
    )
    network.dialled.clear()
    urls = [
        "http://169.254.169.254/",
        "https://in.rates.test/",
        "https://x.rates.test/${KEY}",
        "file:///x",
    ]
    model.script = [
        (tool, {"url": url, "reason": "x"}) for url in urls for tool in ("read_page", "propose")
    ]
    model.script += [("shell", {}), ("propose", [])] * 5

    assert await Agent(search, model.settings).find() is None
    assert network.dialled == []
    assert len(model.asked) == SETTINGS.datasources.model_turns


async def test_a_search_engine_s_hits_are_cut_to_the_trusted_domains(network, api, model):
    hits = [{"url": "https://evil.test/a"}, {"url": "https://docs.rates.test/b", "title": "Moving"}]
    model.routes["/search"] = {"results": hits}
    model.script = [("search", {"query": "rates api"})]
    settings = model.settings.changed(datasources={"search_url": f"{model.url}/search"})

    await Agent(await broken(network, api, {}), settings).find()

    assert "/search?q=rates+api&format=json" in model.paths
    assert model.told()[1].strip() == "https://docs.rates.test/b Moving"
