"""A source as it is used: its layers of endpoints, its secrets, and whom it trusts."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address

from httpx import URL, InvalidURL

from wakewatch.datasources.sources.model import MAX_URL_LENGTH, Source
from wakewatch.datasources.sources.secrets import Secrets
from wakewatch_schemas.datasources import Endpoint, Layer, LayerName, Override
from wakewatch_schemas.endpoints import EndpointUnknown, fill_url


def parse_url(text: str) -> URL:
    """An http or https URL. The `ValueError` never quotes the text, which may hold a secret."""
    with suppress(InvalidURL, ValueError):
        url = URL(text)
        fits = len(text) <= 4 * MAX_URL_LENGTH and 0 < (url.port or 80) < 65536
        if url.scheme in ("http", "https") and url.host and fits:
            return url
    raise ValueError("not an http:// or https:// URL")


def origin_of(url: URL) -> str:
    """Scheme, host and port."""
    return f"{url.scheme}://{url.netloc.decode()}"


def literal_address(host: str) -> IPv4Address | IPv6Address | None:
    """The address, if the host is written as one."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


class Target:
    """Raises `ValueError` for a source that has no endpoint, or one that is no URL."""

    def __init__(
        self, source: Source, environment: Mapping[str, str], configured: str | None = None
    ) -> None:
        self.source = source
        self.id = source.id
        self.profile = source.profile
        self.secrets = secrets = Secrets(source.id, environment)
        self.headers = {name: secrets.lift_header(name, it) for name, it in source.headers.items()}
        self.docs = [secrets.lift_url(page) for page in source.docs]
        written: dict[LayerName, str | None] = {
            "default": source.endpoint,
            "configured": configured,
            "fallback": source.fallback,
        }
        lifted = {name: secrets.lift_url(url.strip()) for name, url in written.items() if url}
        if not lifted:
            raise ValueError("endpoint is missing")
        order: list[LayerName] = ["configured", "default", "fallback"]
        self.layers = [Layer(name=name, endpoint=lifted.get(name)) for name in order]

        own: list[URL] = []
        for name, template in lifted.items():
            try:
                own.append(self.url(template))
            except EndpointUnknown:
                continue  # each check says so, and the other sources are not held up
            except ValueError as error:
                raise ValueError(f"the {name} endpoint is {error}") from None
        self.trusted = sorted({*source.trusted_domains, *(url.host.rstrip(".") for url in own)})
        self._homes = {origin_of(url) for url in own}
        self._homes |= {origin_of(url.copy_with(scheme="https")) for url in own if not url.port}
        secrets.seal(self._homes, [f"{it.username}:{it.password}" for it in own if it.userinfo])

    @property
    def has_login(self) -> bool:
        """Whether the check or the collector proves who it is."""
        return self.source.login or bool(self.secrets.hidden or self.secrets.unset)

    def url(self, template: str) -> URL:
        """The URL to ask for. Only this source's own variables are filled in."""
        return parse_url(fill_url(template, self.secrets.values))

    def is_home(self, url: URL) -> bool:
        """Whether the operator named this origin, so that credentials may go there."""
        return origin_of(url) in self._homes

    def trusts(self, url: URL) -> bool:
        """Whether the host is a trusted domain or lies under one."""
        host = url.host.rstrip(".")
        if literal_address(host):
            return host in self.trusted
        return any(host == domain or host.endswith(f".{domain}") for domain in self.trusted)

    def in_force(self, override: Override | None = None) -> Endpoint:
        """The first layer that has an endpoint."""
        top = Layer(name="override", endpoint=override.endpoint if override else None)
        layers = [top, *self.layers]
        name, endpoint = next((it.name, it.endpoint) for it in layers if it.endpoint)
        return Endpoint(
            source_id=self.id,
            endpoint=endpoint,
            layer=name,
            layers=layers,
            override_id=override.id if override else None,
        )
