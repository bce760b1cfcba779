"""A drafted profile passes what varies from day to day, and catches what breaks a collector."""

import gzip
import json

import pytest

from tests.support.providers import Answer, page, rates
from wakewatch.datasources.checks.learn import learn
from wakewatch.datasources.checks.probe import probe
from wakewatch.datasources.sources.loading import load_sources
from wakewatch.settings import UserError


def users(count=12, extra=lambda n: {}):
    return [{"id": n, "owner": {"name": f"u{n}"}, "tags": []} | extra(n) for n in range(count)]


def table(count=20, header="day,city,temp", row="2026-01-{n:02},Oslo,{n}.5", type="text/csv"):
    return Answer("\n".join([header, *(row.format(n=n + 1) for n in range(count))]), type=type)


def feed(count=10, item="<title>T{n}</title><link>http://x.test/{n}</link>", tag="item", top=""):
    items = "".join(f"<{tag}>{item.format(n=n)}</{tag}>" for n in range(count))
    body = f'<?xml version="1.0"?><rss><channel><title>N</title>{top}{items}</channel></rss>'
    return Answer(body, type="application/rss+xml")


def atom(count=3, entry="<id>{n}</id><title>T</title><link href='/{n}'/>"):
    entries = "".join(f"<entry>{entry.format(n=n)}</entry>" for n in range(count))
    links = "<link href='/a'/><link href='/b'/>"
    body = f'<feed xmlns="http://www.w3.org/2005/Atom"><title>N</title>{links}{entries}</feed>'
    return Answer(body, type="application/atom+xml")


def stock(count=8, row='<part sku="s{n}"><price>{n}.5</price></part>'):
    rows = "".join(row.format(n=n) for n in range(count))
    return Answer(f"<stock><parts>{rows}</parts></stock>", type="text/xml")


def site(main, top=""):
    menu = "".join(f"<li class='entry'><a href='/{n}'>Section {n}</a></li>" for n in range(30))
    return page(f"<!doctype html><title>Shop</title><body><nav><ul>{menu}</ul></nav>{top}{main}")


CARD = "<div class='card {odd} css-1x{n}'><h2>Item {n}</h2><span class='price'>{n}</span></div>"


def shop(count=12, card=CARD, **more):
    cards = "".join(card.format(n=n, odd="odd" if n % 2 else "even") for n in range(count))
    return site(f"<h1>Shop</h1><div id='products'>{cards}</div>", **more)


def grid(count=10, head="<th>City<th>Price", row="<td>Town {n}<td>{n}"):
    rows = "".join(f"<tr>{row.format(n=n)}" for n in range(count))
    return site(f"<table id='prices'><tr>{head}{rows}</table>")


def bare_list(count=6):
    items = "".join(f"<li><a href='/{n}'>Story {n}</a></li>" for n in range(count))
    return page(f"<html><body><h1>News</h1><ul>{items}</ul></body></html>")


def by_day(first=1, **day):
    return {"series": {f"2026-01-{n:02}": day or {"open": 1} for n in range(first, first + 9)}}


SOMETIMES = users(extra=lambda n: {"note": "x"} if n % 2 else {})
NULLABLE = users(extra=lambda n: {"bio": "x" if n % 2 else None})
WEATHER = {"city": "Oslo", "temp": 3, "alerts": ["wind"], "error": None}
MAINTENANCE = page("<html><body><h1>Back soon</h1><p>We are down.</p></body></html>")
LOGIN = page("<html><title>Sign in</title><form><input type=password></form></html>")
STATUS = "<main><div id='status'>All fine at {}</div></main>"
ROWS = "".join(f"<div class=row><{tag}>{'words ' * 50}</{tag}></div>" for tag in ("p", "h2", "em"))
PDF = Answer(b"%PDF-1.7\0" + bytes(range(256)) * 9, type="application/pdf")

CASES = {
    "healthy": {
        "more items": (rates(20), rates(200)),
        "fewer items": (rates(20), rates(8)),
        "a new field": (rates(), rates(symbol="x")),
        "a whole number for a fraction": (rates(), rates(rate=1)),
        "an optional field gone": (SOMETIMES, users()),
        "a nullable field all null": (NULLABLE, users(extra=lambda n: {"bio": None})),
        "a null now filled": (WEATHER, WEATHER | {"error": "x", "alerts": []}),
        "one odd item": (users(), [*users(11), {"id": 1, "tags": []}]),
        "the last page": (rates() | {"next_url": "/2"}, rates()),
        "other dates as keys": (by_day(1), by_day(12)),
        "other codes as keys": ({"r": {"USD": 1, "GBP": 2.0}}, {"r": {"USD": 1, "JPY": 3}}),
        "keys with dots": ([{"a.b": 1, "c[0]": 2, "*": 3}],) * 2,
        "a series with gaps": ([None, None, 1], [None, None, None, 2]),
        "a key that looks like a wildcard": ({"*": {}},) * 2,
        "learnt empty": ({"items": []}, {"items": [{"a": 1}]}),
        "json lines": ('{"a":1}\n{"a":2}\n', '{"a":1}\n{"a":2}\n{"a":3}\n'),
        "a charset added": (rates(), Answer(rates(), type="Application/JSON; charset=utf-8")),
        "compressed": (rates(), gzip.compress(json.dumps(rates()).encode())),
        "utf-16": (rates(), json.dumps(rates()).encode("utf-16")),
        "csv reordered": (table(), table(9, "temp,day,city,wind", "{n},2026-02-01,Rome,3")),
        "csv from a spreadsheet": (
            table(),
            table(9, "\ufeffTitle;;\r\n\r\nday;city;temp", "d;x;{n}.000,5"),
        ),
        "csv as plain text": (table(type="text/plain"), table(30, type="text/plain")),
        "csv with no header": (
            table(header="2026-01-01,Oslo,3"),
            table(header="2026-01-02,Rome,4"),
        ),
        "rss of one item": (feed(1), feed(7)),
        "rss down to one item": (feed(3), feed(1)),
        "rss trimmings": (feed(top="<generator>g</generator>"), feed(14)),
        "atom": (atom(), atom(9)),
        "xml": (stock(), stock(3)),
        "html with a banner gone": (shop(top="<div id='sale'>Sale</div>"), shop(30)),
        "html table": (grid(), grid(4)),
        "html list": (bare_list(), bare_list(9)),
        "html with no list": (site(STATUS.format(1)), site(STATUS.format(2))),
        "a download": (PDF, PDF),
    },
    "degraded": {
        "no items": (rates(), rates(0)),
        "a handful of many": (rates(100), rates(3)),
        "a flood": (rates(10), rates(5000)),
        "all values null": (rates(), rates(rate=None)),
        "a third lack a field": (users(), [*users(8), *[{"id": 1, "tags": []}] * 4]),
        "mislabelled": (rates(), Answer(rates(), type="text/plain")),
        "csv header only": (table(), table(0)),
        "rss empty": (feed(), feed(0)),
        "atom empty": (atom(), atom(0)),
        "xml empty": (stock(), stock(0)),
        "html list empty": (shop(), shop(0)),
        "html table empty": (grid(), grid(0)),
    },
    "schema_changed": {
        "a field gone": (rates(), rates(without=["rate"])),
        "a nested field gone": (users(), users(extra=lambda n: {"owner": {"login": "x"}})),
        "a number now text": (rates(), rates(rate="1.5")),
        "a key in capitals gone": ([{"ID": "a", "NAME": "b"}] * 9, [{"ID": "a"}] * 9),
        "items renamed": (rates(), {"base": "EUR", "rows": rates()["data"]}),
        "a list now wrapped": (users(), {"data": users()}),
        "a record's field gone": (WEATHER, {"city": "Oslo", "alerts": []}),
        "under dates": (by_day(), by_day(first=2, start=1)),
        "after a page count": ([{"page": 1}, users()], [{"page": 1}, [{"key": 1}] * 9]),
        "numbers now text": (list(range(9)), list("abcdefgh")),
        "json now csv": (rates(), table()),
        "csv now json": (table(), rates()),
        "csv column renamed": (table(), table(header="day,city,celsius")),
        "csv number now text": (table(), table(row="d,Oslo,mild")),
        "rss link gone": (feed(), feed(item="<title>T</title>")),
        "rss items renamed": (feed(), feed(tag="story")),
        "rss now atom": (feed(), atom()),
        "atom link gone": (atom(), atom(entry="<id>1</id><title>T</title>")),
        "xml attribute gone": (stock(), stock(row="<part><price>1</price></part>")),
        "html price gone": (shop(), shop(card=CARD.replace("price", "cost"))),
        "html cards renamed": (shop(), shop(card=CARD.replace("card", "tile"))),
        "html column renamed": (grid(), grid(head="<th>City<th>Cost")),
        "html list among layout rows": (
            shop(4, top=ROWS),
            shop(4, card=CARD.replace("price", "cost"), top=ROWS),
        ),
        "html replaced": (shop(), MAINTENANCE),
        "html list replaced": (bare_list(), MAINTENANCE),
        "html landmark gone": (site(STATUS.format(1)), site("<main><p>Hello</p></main>")),
    },
    "failed": {
        "gone": (rates(), Answer("", 410)),
        "an error": (rates(), Answer("", 503, headers={"Retry-After": "5"})),
        "cut short": (rates(), json.dumps(rates())[:-9]),
        "empty": (rates(), ""),
        "a page for json": (rates(), MAINTENANCE),
        "a page for csv": (table(), MAINTENANCE),
        "a page for rss": (feed(), MAINTENANCE),
        "a page for a download": (PDF, MAINTENANCE),
        "broken xml": (feed(), Answer("<rss><channel>", type="text/xml")),
    },
    "rate_limited": {
        "429": (rates(), Answer("", 429)),
        "403 with no quota left": (
            rates(),
            Answer("", 403, headers={"X-RateLimit-Remaining": "0"}),
        ),
        "200 with words": (rates(), {"note": "You have reached your rate limit."}),
    },
    "auth_required": {
        "401": (rates(), Answer("", 401)),
        "403": (rates(), Answer("", 403)),
        "200 with words": (rates(), {"error": "Invalid API key"}),
        "a login page for json": (rates(), LOGIN),
        "a login page for a page": (shop(), LOGIN),
    },
}


@pytest.mark.parametrize(
    ("expected", "before", "after"),
    [
        pytest.param(status, *pair, id=f"{status}: {name}")
        for status, cases in CASES.items()
        for name, pair in cases.items()
    ],
)
async def test_a_drafted_profile(network, api, tmp_path, expected, before, after):
    fetcher, url, file = network.fetcher(), "https://api.rates.test/data", tmp_path / "draft.yaml"
    api.routes["/data"] = before
    file.write_text((await learn(fetcher, url))[0])
    [target] = load_sources(file).targets.values()
    target.profile = target.profile.model_copy(update={"max_latency": 600})  # on a busy machine too

    results = []
    for answer in (before, after):
        api.routes["/data"] = answer
        results.append((await probe(fetcher, target, url, "operator")).result)

    assert [it.status for it in results] == ["healthy", expected], (file.read_text(), results)


@pytest.mark.parametrize("answer", [Answer("", 500), Answer("", 401), Answer('{"cut": ')])
async def test_nothing_is_learnt_from_a_failure(network, api, answer):
    api.routes["/data"] = answer
    with pytest.raises(UserError, match="cannot learn from"):
        await learn(network.fetcher(), "https://api.rates.test/data")
