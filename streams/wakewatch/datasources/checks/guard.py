"""Decides, before any connection, whether a URL may be fetched and at which addresses."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Literal

from httpx import URL

from wakewatch.datasources import metrics
from wakewatch.datasources.sources.target import Target, literal_address, origin_of

Resolver = Callable[[str], Awaitable[list[str]]]

Voucher = Literal["operator", "person", "nobody"]
"""Who chose a URL: the operator in a file, a person through a route, or a response or model.

| voucher  | outside the trusted domains | at a private address  |
|----------|-----------------------------|-----------------------|
| operator | fetched                     | fetched               |
| person   | fetched                     | only where allowed    |
| nobody   | refused                     | only where allowed    |
"""

_NAT64 = IPv6Network("64:ff9b::/96")
_AZURE_HOST = IPv4Address("168.63.129.16")  # a public number that only the platform answers


class FetchError(Exception):
    """There is no response to judge. The message may hold outside text, so hide it."""


class Refused(FetchError):
    """A guard stopped the fetch before it connected."""

    def __init__(self, guard: Literal["untrusted", "private", "credentials"], why: str) -> None:
        super().__init__(f"refused: {why}")
        self.guard = guard
        metrics.REFUSED.labels(guard).inc()


async def system_resolver(host: str) -> list[str]:
    """The host's addresses, in the system's order of preference."""
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def is_public(address: IPv4Address | IPv6Address) -> bool:
    """Whether the address, or the IPv4 one wrapped in it, belongs to the open internet."""
    if isinstance(address, IPv6Address):
        translated = IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(inner)
        if address.is_site_local:
            return False
    elif address == _AZURE_HOST or address in IPv4Network("192.0.0.0/24"):
        return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


class Guard:
    """Guards one fetch and its redirects. It looks each host up once, so DNS cannot switch it."""

    def __init__(
        self, target: Target, allowed: Sequence[IPv4Network | IPv6Network], resolver: Resolver
    ) -> None:
        self._target = target
        self._allowed = allowed
        self._resolver = resolver
        self._addresses: dict[str, list[str]] = {}
        self._admitted: set[str] = set()

    async def admit(self, url: URL, voucher: Voucher) -> list[str]:
        """The only addresses at which the URL may be fetched. Raises `FetchError`."""
        target, origin = self._target, origin_of(url)
        home = target.is_home(url)
        if not home and target.secrets.found_in(str(url)):
            raise Refused("credentials", "the URL would take the source's secrets to another host")
        if origin in self._admitted or (home and url.host in self._addresses):
            return self._addresses[url.host]
        if voucher == "nobody" and not target.trusts(url):
            raise Refused("untrusted", f"{url.host} is not in the source's trusted_domains")
        if url.host not in self._addresses:
            self._addresses[url.host] = await self._look_up(url)
        # The operator's own origin is exempt only if no DNS answer can move it.
        fixed = home and (url.host == "localhost" or literal_address(url.host))
        if voucher != "operator" and not fixed:
            for address in map(ip_address, self._addresses[url.host]):
                if not is_public(address) and not any(address in it for it in self._allowed):
                    raise Refused(
                        "private",
                        f"{origin} is at the private address {address}, "
                        "which datasources.allow_private does not list",
                    )
        self._admitted.add(origin)
        return self._addresses[url.host]

    async def _look_up(self, url: URL) -> list[str]:
        if literal_address(url.host):
            return [url.host]
        try:
            addresses = await self._resolver(url.raw_host.decode())
        except (OSError, UnicodeError):
            addresses = []
        if not addresses:
            raise FetchError(f"the name {url.host} does not resolve")
        return addresses
