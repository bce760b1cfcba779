"""HTML as a `Document`, addressed by CSS selectors."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache, cached_property
from itertools import islice
from typing import Any

from bs4 import BeautifulSoup, Tag

from wakewatch.datasources.documents.base import MAX_NESTING, Kind, Unreadable, sample

MAX_SELECTORS = 12

_CLOSED_BY = {
    "li": {"li", "p"},
    "p": {"p"},
    "option": {"option"},
    "dt": {"dt", "dd"},
    "dd": {"dt", "dd"},
    "td": {"td", "th"},
    "th": {"td", "th"},
    "tr": {"td", "th", "tr"},
}
_FURNITURE = {
    "head",
    "nav",
    "footer",
    "aside",
    "script",
    "style",
    "noscript",
    "template",
    "svg",
    "select",
}
_FURNITURE_NAME = re.compile(
    r"(?<![a-z])(nav|navbar|menu|footer|sidebar|banner|promo|ads?|advert|cookies?|notice|alert"
    r"|breadcrumbs?|pagination|pager|share|social)(?![a-z])"
)
_STABLE_NAME = re.compile(r"(?!css-|sc-|jsx-|is-|has-)[A-Za-z][A-Za-z_-]{1,40}")
_PASSING_CLASSES = {
    "odd",
    "even",
    "first",
    "last",
    "active",
    "selected",
    "current",
    "new",
    "featured",
}
_PLAIN_TAG = re.compile(r"[a-z][a-z0-9-]{0,40}")
_PROSE = {"p", "pre", "code", "a", "h1", "h2", "h3", "h4"}
_ITEM_TAGS = {"li", "tr", "article", "dt"}
_TELLING_TAGS = {"a", "h1", "h2", "h3", "h4", "time", "table", "article", "main", "pre"}


class _Soup(BeautifulSoup):
    """Closes what HTML lets an author leave open, as Python's parser does not, and caps depth."""

    def handle_starttag(self, name: str, *args: Any, **kwargs: Any) -> Tag | None:
        while self.currentTag and self.currentTag.name in _CLOSED_BY.get(name, ()):
            self.handle_endtag(self.currentTag.name)
        if len(self.tagStack) > MAX_NESTING:
            raise Unreadable(f"the page is nested more than {MAX_NESTING} levels deep")
        return super().handle_starttag(name, *args, **kwargs)


class Page:
    """A `Document` of HTML."""

    textual = True

    def __init__(self, text: str) -> None:
        self.soup = _Soup(text, "html.parser")
        self._select = cache(self.soup.select)

    def main_items(self) -> str | None:
        """Of the runs of like siblings outside menus and footers, the one with the most to say."""
        return self._main_items

    def count(self, items: str, known: Collection[str] = ()) -> int | None:
        if found := len(self._select(items)):
            return found
        # An empty list keeps its container and has nothing else repeating in it.
        outer = re.fullmatch(r"([^,]+?)[\s>]+[^\s>,\"')]+(\([^\s]*\))?", items)
        containers = self.soup.select(outer[1]) if outer and outer[1][-1] not in "+~" else []
        within = (tag for container in containers for tag in [container, *_content(container)])
        return 0 if containers and not any(_runs(tag) for tag in within) else None

    def kinds(self, path: str, items: str | None = None) -> list[Kind]:
        if items and path.startswith(f"{items} "):
            inside = f":scope {path.removeprefix(items)}"
            found = [item.select_one(inside) for item in sample(self._select(items))]
        else:
            found = [self.soup.select_one(path)]
        return ["missing" if tag is None else "string" for tag in found]

    def outline(self) -> dict[str, Kind]:
        """What every item has and a table's headings, or else the page's landmarks."""
        items = self._main_items
        selectors = self._within(items) if items else self._landmarks()
        return dict.fromkeys(islice(selectors, MAX_SELECTORS), "string")

    def asks_for_login(self) -> bool:
        """Whether signing in is what the page is for, and not just something that it offers."""
        if not self.soup.select_one("input[type=password i]"):
            return False
        headings = " ".join(tag.get_text() for tag in self.soup.select("title, h1, h2", limit=5))
        return bool(re.search(r"(?i)(log|sign)[ -]?[io]n", headings)) or len(self.text()) < 300

    def text(self) -> str:
        """What a reader sees."""
        return " ".join(self.soup.get_text(" ").split())

    @cached_property
    def _main(self) -> Tag:
        main = self.soup.find("main")
        return main if isinstance(main, Tag) else self.soup

    @cached_property
    def _main_items(self) -> str | None:
        best, best_score = None, 0.0
        for parent in [self._main, *_content(self._main, skipping=_PROSE)]:
            for name, run in _runs(parent).items():
                if len(run) < 6 and not _look_alike(run):
                    continue
                words = sum(min(len(it.get_text()), 200) for it in run[:20]) / len(run[:20])
                if (score := len(run) * words**0.5) > best_score:
                    best, best_score = (parent, name, run), score
        return _selector(*best) if best else None

    def _within(self, items: str) -> Iterator[str]:
        rows = self._select(items)[:200]
        if not rows:
            return
        if rows[0].name == "tr" and (table := rows[0].find_parent("table")):
            top = table.find("tr")
            for heading in (
                top.find_all("th") if isinstance(top, Tag) and top is not rows[0] else ()
            ):
                if re.fullmatch(r"[^\W\d][^\d\"\\\n]{0,60}", label := heading.get_text().strip()):
                    yield f'th:-soup-contains("{label}")'
            width = min(len(row.find_all("td", recursive=False)) for row in rows)
            yield f"{items} td:nth-of-type({width})"
        shared = set.intersection(*(set(_telling(row)) for row in rows))
        yield from (f"{items} {name}" for name in _telling(rows[0]) if name in shared)

    def _landmarks(self) -> list[str]:
        inside = islice(_content(self._main), 200)
        named = [_anchor(tag) for tag in inside if any(tag.stripped_strings)]
        plain = [name for name in ("h1", "h2", "p", "title", "body") if self.soup.find(name)]
        return list(dict.fromkeys([*filter(None, named), *plain[:1]]))


def _content(root: Tag, skipping: Collection[str] = ()) -> Iterator[Tag]:
    """The elements below, in order, without menus, footers, banners and scripts."""
    waiting = _children(root)[::-1]
    while waiting:
        tag = waiting.pop()
        if tag.name not in skipping:
            yield tag
            waiting += _children(tag)[::-1]


def _children(parent: Tag) -> list[Tag]:
    return [it for it in parent.children if isinstance(it, Tag) and not _is_furniture(it)]


def _is_furniture(tag: Tag) -> bool:
    if tag.name in ("html", "body", "main"):
        return False
    if tag.name == "header":
        return tag.parent is not None and tag.parent.name == "body"
    if tag.name in _FURNITURE or tag.attrs.get("role") in ("menu", "navigation", "dialog"):
        return True
    names = f"{tag.attrs.get('class', '')} {tag.attrs.get('id', '')}".lower()
    # A wrapper such as "with-sidebar" has the page's content in it.
    return bool(_FURNITURE_NAME.search(names)) and not tag.find(["main", "h1", "table"])


def _classes(tag: Tag) -> list[str]:
    """Those that a redeployment or the next item is unlikely to change."""
    names = tag.get_attribute_list("class")
    return [it for it in names if _STABLE_NAME.fullmatch(it) and it not in _PASSING_CLASSES]


def _name(tag: Tag) -> str:
    plain = tag.name if _PLAIN_TAG.fullmatch(tag.name) else "*"
    return ".".join([plain, *_classes(tag)[:1]])


def _anchor(tag: Tag) -> str | None:
    """A selector that says which element this is, if it has an id or a class to say so."""
    if _STABLE_NAME.fullmatch(identifier := str(tag.get("id", ""))):
        return f"#{identifier}"
    if tag.name in ("html", "body"):
        return None
    return _name(tag) if _classes(tag) or tag.name in ("main", "table") else None


def _telling(item: Tag) -> list[str]:
    names = (
        _name(it) for it in islice(_content(item), 200) if _classes(it) or it.name in _TELLING_TAGS
    )
    return list(dict.fromkeys(names))


def _runs(parent: Tag) -> dict[str, list[Tag]]:
    """The children that repeat as items do, by their selector. Bare paragraphs are prose."""
    runs = defaultdict(list)
    for child in _children(parent) if len(parent.contents) > 1 else ():
        if child.name in ("td", "th") or (child.name == "tr" and not child.find("td")):
            continue
        structured = child.name in ("div", "section") and child.find(True)
        if _classes(child) or child.name in _ITEM_TAGS or structured:
            runs[_name(child)].append(child)
    return {name: run for name, run in runs.items() if len(run) > 1}


def _look_alike(run: list[Tag]) -> bool:
    """The rows of a layout share a class too, but not what is in them."""
    insides = [set(map(_name, islice(_content(tag), 50))) for tag in run]
    return 2 * len(set.intersection(*insides)) >= len(set.union(*insides))


def _selector(parent: Tag, name: str, run: list[Tag]) -> str:
    item = "tr:has(td)" if name == "tr" else name
    ancestors = islice([parent, *parent.parents], 4)
    container = next(filter(None, map(_anchor, ancestors)), None)
    if name != "tr" and not _classes(run[0]) and not _anchor(parent):
        item = f"{_name(parent)} > {item}"
    return f"{container} {item}" if container else item
