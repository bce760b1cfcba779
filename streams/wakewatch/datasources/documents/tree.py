"""JSON, CSV and XML as one tree of dicts and lists, addressed by paths like `data[].owner.name`.

`[]` is each element of a list, `[1]` is one of them, and `*` is each value of an object.
A backslash before `.`, `[` or `*` makes it part of a key.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

from wakewatch.datasources.documents.base import Kind, sample

MAX_PATHS = 400
MAX_PATH_DEPTH = 8

_MISSING: Any = object()
_STEP = re.compile(r"\[\d{0,9}\]|(?:\\.|[^.\[\\])+", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+([\s',.]\d{3})*([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_BLANKS = {"", "-", "na", "n/a", "nan", "null", "none"}
_DATA_KEY = re.compile(r"[-\d.:/TZ +]+|[0-9a-fA-F-]{16,}|[A-Za-z_-]{1,12}\d{3,}")
_ITEM_NAMES = re.compile(r"(^|\.)(data|items?|results?|records|rows|entry|entries|values)\[\]$")
_KINDS: dict[type, Kind] = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
}


def joined(path: str, key: str) -> str:
    """The path of a key below another path."""
    escaped = re.sub(r"[.\[*\\]", r"\\\g<0>", key)
    return f"{path}.{escaped}" if path else escaped


class Tree:
    """A `Document` of parsed JSON."""

    textual = False

    def __init__(self, root: Any) -> None:
        self.root = root

    def main_items(self) -> str | None:
        """The largest outermost collection. A few tags on a single record are not one."""
        scores = {}
        for path, nodes in self._places.items():
            *way, last = _STEP.findall(path)
            if not _is_each(last) or any(map(_is_each, way)):
                continue
            named = path in ("[]", "*") or bool(_ITEM_NAMES.search(path.lower()))
            records = any(isinstance(node, dict | list) for node in nodes)
            if named or records or len(nodes) >= 10:
                scores[path] = (named and records, records, len(nodes))
        return max(scores, key=lambda path: scores[path], default=None)

    def count(self, items: str, known: Collection[str] = ()) -> int | None:
        *way, last = _item_steps(items)
        holders = self._walk(way)
        wanted = dict if last == "*" else list
        if any(holder is not None and not isinstance(holder, wanted) for holder in holders):
            return None
        return sum(len(holder or ()) for holder in holders)

    def kinds(self, path: str, items: str | None = None) -> list[Kind]:
        steps = _STEP.findall(path)
        if steps and not any(map(_is_each, steps)):
            # A bare name, as people write one, is a field of each item if the top has none such.
            if isinstance(self.root, list) and not steps[0].startswith("["):
                steps = ["[]", *steps]
            elif items and self._walk(steps[:1]) == [_MISSING] and self.count(items):
                steps = [*_item_steps(items), *steps]
        return [self._kind(node) for node in self._walk(steps)]

    def outline(self) -> dict[str, Kind]:
        usual: dict[str, Kind] = {}
        for path, nodes in self._places.items():
            kinds = Counter(kind for kind in map(self._kind, nodes) if kind != "null")
            usual[path] = kinds.most_common(1)[0][0] if kinds else "null"
        return usual

    @cached_property
    def _places(self) -> dict[str, Sequence[Any]]:
        places: dict[str, Sequence[Any]] = {}
        waiting: deque[tuple[str, Sequence[Any], int]] = deque([("", [self.root], 0)])
        while waiting:
            path, nodes, depth = waiting.popleft()
            for below, children in self._below(path, nodes) if depth < MAX_PATH_DEPTH else ():
                if len(places) == MAX_PATHS:
                    return places
                if len(below) <= 300:
                    places[below] = sample(children)
                    waiting.append((below, places[below], depth + 1))
        return places

    def _below(self, path: str, nodes: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
        lists = [node for node in nodes if isinstance(node, list)]
        if len(lists) == 1 and _is_tuple(lists[0]):
            yield from ((f"{path}[{index}]", [it]) for index, it in enumerate(lists[0]))
        elif lists:
            yield f"{path}[]", [child for node in lists for child in sample(node)]
        objects = [node for node in nodes if isinstance(node, dict)]
        if _is_keyed_by_data(objects):
            yield f"{path}.*".lstrip("."), [it for node in objects for it in node.values()]
        else:
            yield from self._by_key(path, objects)

    def _by_key(self, path: str, objects: list[dict[str, Any]]) -> Iterator[tuple[str, list[Any]]]:
        for key in dict.fromkeys(key for node in objects for key in node if key):
            yield joined(path, key), [node[key] for node in objects if key in node]

    def _walk(self, steps: Sequence[str]) -> Sequence[Any]:
        nodes: Sequence[Any] = [self.root]
        for step in steps:
            key = re.sub(r"\\(.)", r"\1", step)
            nodes = sample([child for node in nodes for child in self._step(node, step, key)])
        return nodes

    def _step(self, node: Any, step: str, key: str) -> Sequence[Any]:
        if node is None:
            return [] if _is_each(step) else [None]
        if isinstance(node, list) and step.startswith("["):
            return sample(node) if step == "[]" else node[int(step[1:-1]) :][:1] or [_MISSING]
        if isinstance(node, dict):
            return sample(list(node.values())) if step == "*" else [node.get(key, _MISSING)]
        return [_MISSING]

    def _kind(self, node: Any) -> Kind:
        if self.textual and isinstance(node, str):
            text = node.strip().lower()
            return "null" if text in _BLANKS else "number" if _NUMBER.fullmatch(text) else "string"
        return _KINDS.get(type(node), "missing")


class Table(Tree):
    """A `Document` of CSV. A path is a column's name."""

    textual = True

    def __init__(self, header: list[str], rows: list[list[str]]) -> None:
        super().__init__(rows)
        self._columns = {name.strip(): index for index, name in enumerate(header) if name.strip()}

    def main_items(self) -> str | None:
        return "[]"

    def count(self, items: str, known: Collection[str] = ()) -> int | None:
        return len(self.root)

    def kinds(self, path: str, items: str | None = None) -> list[Kind]:
        if (index := self._columns.get(path)) is None:
            return ["missing"]
        return [self._kind(row[index]) if index < len(row) else "null" for row in sample(self.root)]

    def outline(self) -> dict[str, Kind]:
        return dict.fromkeys(list(self._columns)[:MAX_PATHS], "string")


class Elements(Tree):
    """A `Document` of XML, where one element and a list of them look alike, and none is no list."""

    textual = True

    def count(self, items: str, known: Collection[str] = ()) -> int | None:
        *way, name, _ = ["", *_item_steps(items)]
        parents = self._walk(way[1:])
        if _MISSING in parents:
            return None
        key = re.sub(r"\\(.)", r"\1", name)
        found = [
            it
            for parent in parents
            if isinstance(parent, dict)
            for it in _many(parent.get(key, []))
        ]
        if found:
            return len(found)
        # No items, or items under a new name? Only the latter leaves other records repeating.
        here = ".".join(way[1:])
        for parent in parents:
            for other, value in parent.items() if isinstance(parent, dict) else ():
                if _are_records(value) and not any(
                    it.startswith(joined(here, other)) for it in known
                ):
                    return None
        return 0

    def _below(self, path: str, nodes: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
        objects = [node for node in nodes if isinstance(node, dict)]
        for below, children in self._by_key(path, objects):
            repeats = any(isinstance(child, list) for child in children)
            if repeats or (path and below.endswith((".item", ".entry"))):
                yield f"{below}[]", [it for child in children for it in sample(_many(child))]
            else:
                yield below, children

    def _step(self, node: Any, step: str, key: str) -> Sequence[Any]:
        if step == "[]":
            return [] if node is _MISSING else sample(_many(node))
        return super()._step(node[0] if isinstance(node, list) else node, step, key)

    def _kind(self, node: Any) -> Kind:
        node = node[0] if isinstance(node, list) else node
        return super()._kind(node.get("#text", node) if isinstance(node, dict) else node)


def _is_each(step: str) -> bool:
    return step in ("[]", "*")


def _item_steps(items: str) -> list[str]:
    steps = _STEP.findall(items)
    return steps if steps and _is_each(steps[-1]) else [*steps, "[]"]


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _are_records(value: Any) -> bool:
    """Repeated elements, other than the likes of a feed's `link`, that have something inside."""
    return isinstance(value, list) and isinstance(value[0], dict) and "@href" not in value[0]


def _is_tuple(values: list[Any]) -> bool:
    """Such as `[{"page": 1}, [...]]`, whose elements are not of a kind."""
    return len(values) <= 4 and {type(value) for value in values} == {dict, list}


def _is_keyed_by_data(objects: list[dict[str, Any]]) -> bool:
    """Whether the keys are dates, ids or codes, which come and go, and not names of fields."""
    pairs = sample([pair for node in objects for pair in node.items()])
    keys = {key for key, _ in pairs}
    values = [value for _, value in pairs if value is not None]
    if len(keys) < 2 or len({_KINDS[type(value)] for value in values}) != 1:
        return False
    codes = len(objects) == 1 and all(key.isupper() for key in keys)
    if all(map(_DATA_KEY.fullmatch, keys)) or (codes and len(set(map(len, keys))) == 1):
        return True
    if isinstance(values[0], dict):
        return len(keys) >= 4 and bool(set.intersection(*map(set, values)))
    return len(keys) > 100
