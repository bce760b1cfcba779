"""Guesses at where an endpoint has gone. No I/O. Every URL here is a template, free of secrets."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from wakewatch.datasources.checks.headers import ENDPOINT_RELS, SUCCESSOR_RELS
from wakewatch.datasources.state.lasting import MOVED
from wakewatch_schemas.datasources import Link

WEIGHTS = {
    "redirect": 0.95,
    "successor": 0.95,
    "page": 0.75,
    "version": 0.7,
    "link": 0.6,
    "site": 0.8,
    "model": 0.8,
}
"""How far each kind of lead is believed by itself. Only the provider's explicit word passes 0.9."""

LEAST_LIKENESS = 0.6

_VERSION = re.compile(
    r"(?:(?<=[/._-][vV])|(?<=[?&]v=)|(?<=version=)|(?<=/api/)|(?<=/)(?=\d\d?\.\d\d?/))"
    r"(\d\d?)(?:\.(\d\d?))?(?=$|[/?&_-]|\.[a-z])"
)
_VERSION_SEGMENT = re.compile(r"/v\d+(\.\d+)?(?=/|$)")


@dataclass(frozen=True)
class Lead:
    """One reason to try one URL."""

    url: str
    kind: str
    sentence: str
    evidence: tuple[str, ...] = ()
    certainty: float = 1.0

    @property
    def weight(self) -> float:
        return min(WEIGHTS[self.kind], self.certainty)


def from_notices(endpoint: str, notices: Iterable[Link]) -> Iterator[Lead]:
    """Where the endpoint itself has pointed, by a permanent redirect or a `Link` header."""
    for link in notices:
        if link.rel == MOVED:
            yield Lead(link.url, "redirect", "The endpoint redirected there for good.", (endpoint,))
        elif link.rel in ENDPOINT_RELS:
            kind = "successor" if link.rel in SUCCESSOR_RELS else "link"
            sentence = f'The endpoint\'s Link header names it as "{link.rel}".'
            url = link.url if "?" in link.url else _like(endpoint, link.url)
            yield Lead(url, kind, sentence, (endpoint,))


def version_bumps(endpoint: str) -> Iterator[Lead]:
    """The next two major versions and the next minor one. A guess has no evidence."""
    for found in _VERSION.finditer(endpoint):
        major, minor = int(found[1]), found[2]
        later = [f"{major + 1}", f"{major + 2}"]
        if minor:
            later = [f"{major}.{int(minor) + 1}", f"{major + 1}.0", *later]
        for version in later:
            url = endpoint[: found.start()] + version + endpoint[found.end() :]
            yield Lead(url, "version", f"It is the same URL at version {version}.")


def from_moved_site(endpoint: str, page: str, moved_to: str) -> Iterator[Lead]:
    """If a folder above the endpoint has moved, the endpoint may have gone with it."""
    if endpoint.startswith(page) and page.endswith("/") and "?" not in moved_to:
        url = f"{moved_to.rstrip('/')}/{endpoint.removeprefix(page)}"
        yield Lead(url, "site", f"{page} redirects for good to {moved_to}.", (page,))


def from_page(endpoint: str, page: str, links: Iterable[str]) -> list[Lead]:
    """The page's links that resemble the endpoint, the likest first."""
    scores = {url: _likeness(endpoint, url) for url in (_like(endpoint, it) for it in links)}
    likely = sorted(
        (it for it in scores if scores[it] >= LEAST_LIKENESS), key=lambda it: -scores[it]
    )
    return [Lead(url, "page", f"{page} links to it.", (page,)) for url in likely]


def _like(endpoint: str, link: str) -> str:
    """The link, asking for what the endpoint asks: its query, and its path below a version."""
    old, mark, query = endpoint.partition("?")
    new = link.partition("?")[0]
    if new == old:
        return link
    was, now = _VERSION_SEGMENT.search(old), _VERSION_SEGMENT.search(new)
    if was and now and new[now.end() :] in ("", "/"):
        new = new[: now.end()] + old[was.end() :]
    return new + mark + query


def _likeness(endpoint: str, url: str) -> float:
    """Of the whole paths or of their last parts, whichever is more."""
    old, new = (re.sub(r"^\w+://[^/]*|\?.*", "", it).rstrip("/")[-150:] for it in (endpoint, url))
    names = SequenceMatcher(None, old.rpartition("/")[2], new.rpartition("/")[2])
    return max(SequenceMatcher(None, old, new).ratio(), 0.9 * names.ratio())
