"""Reads a provider's pages for one search: under guard, signed out, and only so many."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from wakewatch.datasources.checks.fetch import Fetched, Fetcher
from wakewatch.datasources.checks.guard import Voucher
from wakewatch.datasources.documents.base import Unreadable
from wakewatch.datasources.documents.page import Page
from wakewatch.datasources.documents.parsing import parse, sniff, text_of
from wakewatch.datasources.sources.model import MAX_URL_LENGTH
from wakewatch.datasources.sources.target import Target, origin_of

MAX_PAGES = 25
MAX_PAGE_BYTES = 1024 * 1024
MAX_LINKS = 1000

_IN_TEXT = re.compile(r"https?://[^\s\"'<>`\\)\]]+|(?<![\w/<:.])/[\w.~-]+(?:/[\w.~-]+)*/?")


@dataclass
class Reading:
    """A page, with no secret left in it."""

    url: str
    text: str = ""
    links: dict[str, str] = field(default_factory=dict)
    """Those within the trusted domains, each with its label."""
    moved_to: str | None = None
    error: str | None = None


class Site:
    """`pages` is all that has been read, by URL."""

    def __init__(self, fetcher: Fetcher, target: Target) -> None:
        self.pages: dict[str, Reading] = {}
        self._fetcher = fetcher
        self._target = target
        self._resting: set[str] = set()

    async def read(self, url: str, voucher: Voucher = "nobody") -> Reading:
        """Never raises, and never asks for a page twice."""
        if url in self.pages:
            return self.pages[url]
        if len(self.pages) >= MAX_PAGES or not self.may_ask(url):
            return Reading(url, error="not asked: the host has been asked enough for now")
        fetched = await self._fetcher.get(self._target, url, voucher, signed_in=False)
        return await self.keep(url, fetched)

    async def keep(self, url: str, fetched: Fetched) -> Reading:
        """Take a response that was fetched already as a page."""
        self.heed(fetched)
        self.pages[url] = await asyncio.to_thread(self._reading, url, fetched)
        return self.pages[url]

    def heed(self, fetched: Fetched | None) -> None:
        """A host that says to wait is asked nothing more in this search."""
        if fetched and fetched.url and (fetched.status == 429 or "retry-after" in fetched.headers):
            self._resting.add(origin_of(fetched.url))

    def may_ask(self, url: str) -> bool:
        """Whether the URL's host has not told us to wait."""
        with suppress(LookupError, ValueError):
            return origin_of(self._target.url(url)) not in self._resting
        return True

    def _reading(self, url: str, fetched: Fetched) -> Reading:
        secrets = self._target.secrets
        moved_to = secrets.shown(str(fetched.moved_to or ""), MAX_URL_LENGTH) or None
        if fetched.error or not fetched.url:
            return Reading(url, moved_to=moved_to, error=secrets.shown(fetched.error or ""))
        text = text_of(fetched.body[:MAX_PAGE_BYTES], fetched.headers.get("content-type", ""))
        found: dict[str, str] = {}
        with suppress(Unreadable):
            if isinstance(page := parse(text, sniff(text, fetched.content_type)), Page):
                anchors = page.soup.select("a[href], link[rel=alternate][href]", limit=MAX_LINKS)
                found = {str(it["href"]).strip(): it.get_text().strip() for it in anchors}
                text = page.text()
        written = _IN_TEXT.findall(text.replace("\\/", "/"))[:MAX_LINKS]
        links = {}
        for reference, label in (
            dict.fromkeys((it.rstrip(".,;") for it in written), "") | found
        ).items():
            with suppress(httpx.InvalidURL, ValueError):
                link = fetched.url.join(reference).copy_with(fragment=None)
                if link.scheme in ("http", "https") and self._target.trusts(link):
                    links[secrets.shown(str(link), MAX_URL_LENGTH)] = secrets.shown(label, 80)
        error = f"HTTP {fetched.status}" if (fetched.status or 0) >= 400 else None
        return Reading(url, secrets.hide(text), links, moved_to, error)
