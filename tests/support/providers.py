"""Real HTTP servers that stand for a data provider, and a network that reaches nothing else."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from wakewatch.datasources.checks.fetch import Fetcher
from wakewatch.datasources.sources.model import Source
from wakewatch.datasources.sources.target import Target
from wakewatch.settings.datasources import DatasourcesSettings

PUBLIC = "93.184.216.34"
"""What names resolve to. It is never dialled: `Network` takes each request to a provider."""


@dataclass
class Answer:
    body: object = ""
    status: int = 200
    type: str = "application/json"
    headers: dict = field(default_factory=dict)


@dataclass
class Asked:
    path: str
    headers: dict
    body: bytes


def page(html, **more):
    return Answer(html, type="text/html; charset=utf-8", **more)


def redirect(to, status=301):
    return Answer(status=status, headers={"Location": to})


def rates(count=20, without=(), **changed):
    rows = [{"code": f"C{n}", "rate": n + 0.5, "name": f"Coin {n}"} | changed for n in range(count)]
    return {"base": "EUR", "data": [{k: row[k] for k in row if k not in without} for row in rows]}


RATES_PROFILE = {
    "format": "json",
    "items": "data[]",
    "fields": {"base": "string", "data[].code": "string", "data[].rate": "number"},
    "min_items": 5,
    "max_latency": "60s",
}


class Provider(ThreadingHTTPServer):
    """`routes` maps a path to an `Answer`, to a body, or to a function of the request."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes = {}
        self.asked = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    @property
    def paths(self):
        return [it.path for it in self.asked]

    def handle_error(self, request, client_address):
        """A client that gives up is what many of the tests are about."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        asked = Asked(self.path, {name.lower(): it for name, it in self.headers.items()}, sent)
        self.server.asked.append(asked)
        answer = self.server.routes.get(self.path.partition("?")[0], Answer("{}", 404))
        answer = answer(asked) if callable(answer) else answer
        answer = answer if isinstance(answer, Answer) else Answer(answer)
        body = json.dumps(answer.body) if isinstance(answer.body, dict | list) else answer.body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(answer.status)
        for name, value in ({"Content-Type": answer.type} | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):
            for chunk in [body] if isinstance(body, bytes) else body:
                self.wfile.write(chunk)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with Provider() as provider:
        if tls:
            provider.socket = tls.wrap_socket(provider.socket, server_side=True)
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()


class Network(httpx.AsyncBaseTransport):
    """A resolver and a transport. Whatever a guard lets through, only a provider is dialled."""

    def __init__(self, stack):
        self.addresses = {}
        self.looked_up = []
        self.dialled = []
        self._providers = {}
        self._stack = stack
        self._real = httpx.AsyncHTTPTransport(verify=False)

    def host(self, name, *addresses):
        """A provider under that name."""
        self.addresses[name] = list(addresses or [PUBLIC])
        self._providers[name] = self._stack.enter_context(serving())
        return self._providers[name]

    def fetcher(self, settings=None, **changed):
        return Fetcher(settings or DatasourcesSettings(**changed), self.resolve, self)

    async def resolve(self, name):
        self.looked_up.append(name)
        return self.addresses.get(name, [])

    async def handle_async_request(self, request):
        self.dialled.append(request.url.host)
        provider = self._providers.get(request.headers["host"].partition(":")[0])
        if provider is None:
            raise httpx.ConnectError("no provider of this test has that name")
        request.url = request.url.copy_with(
            scheme="http", host="127.0.0.1", port=provider.server_port
        )
        return await self._real.handle_async_request(request)


def target(endpoint="https://api.rates.test/v1/rates", environment=None, **source):
    source = {"id": "rates", "endpoint": endpoint, "profile": RATES_PROFILE} | source
    return Target(Source.model_validate(source), environment or {})
