"""One GET with its redirects: guarded at each hop, and capped in time, size and number."""

import asyncio
import base64
import gzip
import io
import time
import zlib
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import httpx

from wakewatch.datasources.checks.guard import (
    FetchError,
    Guard,
    Refused,
    Resolver,
    Voucher,
    system_resolver,
)
from wakewatch.datasources.sources.target import Target, origin_of, parse_url
from wakewatch.settings.base import spell_duration
from wakewatch.settings.datasources import DatasourcesSettings
from wakewatch_schemas.endpoints import PLACEHOLDER, EndpointUnknown

_REDIRECTS = {301, 302, 303, 307, 308}
_PERMANENT = {301, 308}
_FOR_ANY_HOST = {"accept", "accept-language", "user-agent"}
_CONNECT_SECONDS = 4.0
"""For each address but the last, so that one which is dead leaves time for the next."""


@dataclass
class Fetched:
    """As much as a fetch found out. Its URLs and text are raw: hide them before they are shown."""

    url: httpx.URL | None = None
    """Of the last response."""
    status: int | None = None
    headers: httpx.Headers = field(default_factory=httpx.Headers)
    body: bytes = b""
    seconds: float | None = None
    moved_to: httpx.URL | None = None
    """The end of the permanent redirects that the fetch began with."""
    error: str | None = None

    @property
    def content_type(self) -> str:
        """The media type alone, in lower case."""
        return str(self.headers.get("content-type", "")).partition(";")[0].strip().lower()


class Fetcher:
    """Keeps no connection, cookie or proxy: each request goes to the address that was checked."""

    def __init__(
        self,
        settings: DatasourcesSettings,
        resolver: Resolver = system_resolver,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        self._settings = settings
        self._resolver = resolver
        # A pool knows connections by address, and would share one host's TLS session with another.
        unpooled = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        self._transport = transport or httpx.AsyncHTTPTransport(limits=unpooled)
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._hosts: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()

    async def get(
        self, target: Target, template: str, voucher: Voucher, *, signed_in: bool = True
    ) -> Fetched:
        """Never raises: what went wrong is in `error`. The source's headers go only to its home."""
        fetched = Fetched()
        try:
            url = target.url(template)
            if not target.is_home(url) and target.secrets.found_in(template):
                raise Refused(
                    "credentials", "the URL would take the source's secrets to another host"
                )
        except (EndpointUnknown, ValueError, Refused) as error:
            return Fetched(error=str(error))
        timeout = target.source.timeout or self._settings.timeout
        host = self._hosts.setdefault(origin_of(url), asyncio.Semaphore(self._settings.per_host))
        async with host, self._slots:
            started = time.perf_counter()
            try:
                async with asyncio.timeout(timeout):
                    await self._follow(target, url, voucher, signed_in, fetched)
            except TimeoutError:
                fetched.error = f"timed out: no complete answer in {spell_duration(timeout)}"
            except FetchError as error:
                fetched.error = str(error)
            except httpx.LocalProtocolError:
                fetched.error = "a header's value cannot be sent; look for a line break in it"
            except (httpx.HTTPError, OSError) as error:
                fetched.error = _in_words(error)
            fetched.seconds = time.perf_counter() - started
        return fetched

    async def _follow(
        self, target: Target, url: httpx.URL, voucher: Voucher, signed_in: bool, into: Fetched
    ) -> None:
        guard = Guard(target, self._settings.allow_private, self._resolver)
        permanent = True
        for _ in range(self._settings.max_redirects + 1):
            addresses = await guard.admit(url, voucher)
            response = await self._send(url, addresses, _headers(target, url, signed_in))
            try:
                into.url, into.status, into.headers = url, response.status_code, response.headers
                location = response.headers.get("location")
                if response.status_code not in _REDIRECTS or not location:
                    into.body = await self._read(response)
                    return
            finally:
                await response.aclose()
            try:
                url, voucher = parse_url(str(url.join(location))), "nobody"
            except (ValueError, httpx.InvalidURL):
                raise FetchError("redirected to what is not an http or https URL") from None
            if permanent := permanent and response.status_code in _PERMANENT:
                into.moved_to = url
        raise FetchError(f"more than {self._settings.max_redirects} redirects")

    async def _send(
        self, url: httpx.URL, addresses: list[str], headers: dict[str, str]
    ) -> httpx.Response:
        async def at(address: str, patience: float | None) -> httpx.Response:
            request = httpx.Request(
                "GET",
                url.copy_with(host=address, userinfo=b""),
                headers=httpx.Headers(headers, encoding="utf-8"),
                extensions={
                    "sni_hostname": url.raw_host.decode(),
                    "timeout": {"connect": patience},
                },
            )
            return await self._transport.handle_async_request(request)

        for address in addresses[:-1]:
            try:
                return await at(address, _CONNECT_SECONDS)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return await at(addresses[-1], None)

    async def _read(self, response: httpx.Response) -> bytes:
        cap = self._settings.max_bytes
        raw = bytearray()
        async for chunk in response.aiter_raw():
            raw += chunk
            if len(raw) > cap:
                raise FetchError(f"the response is over datasources.max_bytes ({cap:,})")
        encoding = response.headers.get("content-encoding", "").strip().lower()
        body = await asyncio.to_thread(_decompress, bytes(raw), encoding, cap)
        if len(body) > cap:
            raise FetchError(f"decompressed, the response is over datasources.max_bytes ({cap:,})")
        return body


def _headers(target: Target, url: httpx.URL, signed_in: bool) -> dict[str, str]:
    headers = {
        "host": url.netloc.decode(),
        "user-agent": "wakewatch (data-source health check)",
        "accept": "*/*",
        "accept-encoding": "gzip",
        "connection": "close",
    }
    home = target.is_home(url)
    if home and url.userinfo:
        login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        headers["authorization"] = f"Basic {login}"
    for name, template in target.headers.items():
        harmless = name.lower() in _FOR_ANY_HOST and not PLACEHOLDER.search(template)
        if harmless or (home and signed_in and not target.secrets.unset):
            headers[name.lower()] = target.secrets.fill(template).strip()
    return headers


def _decompress(raw: bytes, encoding: str, cap: int) -> bytes:
    """At most one byte more than the cap. A `.gz` download is opened too."""
    try:
        if encoding == "deflate":
            return zlib.decompressobj(15 if raw[:1] == b"\x78" else -15).decompress(raw, cap + 1)
        if raw[:2] == b"\x1f\x8b":
            return gzip.GzipFile(fileobj=io.BytesIO(raw)).read(cap + 1)
    except (OSError, EOFError, zlib.error):
        raise FetchError("the response's compression is broken or cut short") from None
    return raw


def _in_words(error: BaseException) -> str:
    if not isinstance(error, httpx.ConnectError):
        return f"the connection broke: {error or type(error).__name__}"
    return f"cannot connect: {error or type(error).__name__}"
