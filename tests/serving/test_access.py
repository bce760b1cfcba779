"""The guard, in front of an application that echoes what it is sent. No socket is opened."""

import httpx
import pytest
from pydantic import SecretStr
from starlette.requests import Request
from starlette.responses import Response

from wakewatch.serving.access import Guard
from wakewatch.settings import UserError

BEARER = {"Authorization": "Bearer sesame"}


async def echo(scope, receive, send):
    await Response(await Request(scope, receive).body())(scope, receive, send)


def client(host="127.0.0.1", token="sesame", **options):
    secret = SecretStr(token) if token is not None else None
    guard = Guard(echo, host=host, token=secret, setting="web.token", max_body_bytes=10, **options)
    return httpx.AsyncClient(transport=httpx.ASGITransport(guard), base_url="http://localhost:8470")


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("GET", {}, 200),
        ("GET", {"Host": "127.0.0.1:8470"}, 200),
        ("GET", {"Host": "[::1]:8470"}, 200),
        ("GET", {"Host": "rebound.test:8470"}, 401),
        ("GET", {"Host": "localhost.rebound.test"}, 401),
        ("GET", {"Host": "[broken"}, 401),
        ("GET", {"X-Forwarded-For": "192.0.2.1"}, 401),
        ("GET", {"Host": "board.test"} | BEARER, 200),
        ("POST", {}, 401),
        ("DELETE", {}, 401),
        ("POST", {"Authorization": "Bearer sesam"}, 401),
        ("POST", {"Authorization": "Basic sesame"}, 401),
        ("POST", {"Authorization": "Bearer sésame".encode()}, 401),
        ("POST", {"Authorization": "bearer sesame"}, 200),
        ("POST", BEARER | {"Sec-Fetch-Site": "same-origin"}, 200),
        ("POST", BEARER | {"Sec-Fetch-Site": "same-site"}, 403),
        ("POST", BEARER | {"Sec-Fetch-Site": "cross-site"}, 403),
        ("POST", BEARER | {"Origin": "http://localhost:8470"}, 200),
        ("POST", BEARER | {"Origin": "http://localhost:3000"}, 403),
        ("POST", BEARER | {"Origin": "null"}, 403),
    ],
)
async def test_on_loopback(method, headers, status):
    response = await client().request(method, "/data", headers=headers)
    assert response.status_code == status
    assert "sesame" not in response.text


async def test_off_loopback_everything_but_the_probes_needs_the_token():
    exposed = client("0.0.0.0", changes_need_token=False)
    assert (await exposed.get("/data")).status_code == 401
    assert (await exposed.get("/metrics")).status_code == 401
    assert (await exposed.post("/healthz")).status_code == 401
    assert (await exposed.get("/healthz")).status_code == 200
    assert (await exposed.get("/data", headers=BEARER)).status_code == 200


@pytest.mark.parametrize("token", [None, "", "  "])
def test_it_will_not_open_to_the_network_with_no_token(token):
    with pytest.raises(UserError, match="WAKEWATCH_WEB__TOKEN"):
        client("0.0.0.0", token)


async def test_a_server_may_take_changes_on_loopback_with_no_token():
    lenient = client(token=None, changes_need_token=False)
    assert (await lenient.post("/", content=b"hello")).content == b"hello"
    assert (await lenient.post("/", headers={"Origin": "http://other.test"})).status_code == 403
    assert (await lenient.post("/", headers={"Host": "rebound.test"})).status_code == 403


async def test_an_empty_token_never_matches():
    response = await client(token=None).post("/", headers={"Authorization": "Bearer "})
    assert response.status_code == 403


async def test_a_large_body_is_refused_whether_or_not_its_length_is_declared():
    async def chunks(count):
        for _ in range(count):
            yield b"12345"

    assert (await client().post("/", headers=BEARER, content=chunks(2))).content == b"1234512345"
    assert (await client().post("/", headers=BEARER, content=chunks(3))).status_code == 413
    assert (await client().post("/", headers=BEARER, content=b"x" * 11)).status_code == 413
