"""The questions that every kind of document answers."""

from collections.abc import Collection, Sequence
from typing import Literal, Protocol, TypeVar

MAX_SAMPLE = 1000
MAX_NESTING = 500

Kind = Literal["string", "number", "boolean", "object", "array", "null", "missing"]

_T = TypeVar("_T")


class Unreadable(ValueError):
    """The body is not what it should be, or is beyond a limit."""


class Document(Protocol):
    """A parsed body. A path is a field's path, or a CSS selector in a page."""

    textual: bool
    """Every value is text, so a number is also a string."""

    def main_items(self) -> str | None:
        """The path of the collection that the document seems to be about."""

    def count(self, items: str, known: Collection[str] = ()) -> int | None:
        """How many items there are, or None if their place is gone. `known` are required paths."""

    def kinds(self, path: str, items: str | None = None) -> list[Kind]:
        """What stands in each place where the path should be. An empty list has no places."""

    def outline(self) -> dict[str, Kind]:
        """The paths that occur, outermost first, each with its usual kind."""


def sample(values: Sequence[_T]) -> Sequence[_T]:
    """At most `MAX_SAMPLE` of the values, spread evenly."""
    if len(values) <= MAX_SAMPLE:
        return values
    return [values[index * len(values) // MAX_SAMPLE] for index in range(MAX_SAMPLE)]
