"""Pages. A cursor is the rank of the last item, so a changing list repeats and skips no others."""

import base64
import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from fastapi import Depends, HTTPException, Query, Request

from wakewatch.web.board import Board
from wakewatch.web.freshness import Freshness
from wakewatch_schemas.events import Model

MAX_LIMIT = 1000

T = TypeVar("T")
V = TypeVar("V")


class Answer(Model):
    """What every answer to a read has."""

    now: datetime
    """Measure ages from this. Under `--clock events` it is the worker's time, not the wall's."""
    freshness: Freshness


class Page(Answer, Generic[T]):
    """A part of a list."""

    items: list[T]
    total: int
    """On all pages."""
    next_cursor: str | None
    """Pass it as `cursor` for the next page. Null on the last."""


async def _board(request: Request) -> Board:
    board: Board = request.app.state.board
    return board


TheBoard = Annotated[Board, Depends(_board)]


def stamp(board: Board) -> dict[str, Any]:
    """The fields of `Answer`."""
    return {"now": datetime.fromtimestamp(board.now, UTC), "freshness": board.freshness}


@dataclass
class _Paging:
    board: Board
    limit: int
    cursor: str | None

    def after(self, shape: Any) -> Any:
        """The rank in the cursor, which must have that type, or None for the first page."""
        if not self.cursor:
            return None
        try:
            return msgspec.json.decode(base64.urlsafe_b64decode(self.cursor), type=shape)
        except (ValueError, msgspec.MsgspecError):
            raise HTTPException(422, "cursor: not a next_cursor of this list") from None

    def page(self, ranks: list[Any], total: int, view: Callable[[Any], V]) -> Page[V]:
        """From the ranks past the cursor, which go one beyond the limit if there is more."""
        shown = ranks[: self.limit]
        last = msgspec.json.encode(shown[-1]) if len(ranks) > self.limit else None
        return Page(
            **stamp(self.board),
            items=[view(rank) for rank in shown],
            total=total,
            next_cursor=base64.urlsafe_b64encode(last).decode() if last else None,
        )

    def of(self, ranked: dict[Any, T], shape: Any, view: Callable[[T], V]) -> Page[V]:
        """From every item, by its rank."""
        after = self.after(shape)
        later = (rank for rank in ranked if after is None or rank > after)
        ranks = heapq.nsmallest(self.limit + 1, later)
        return self.page(ranks, len(ranked), lambda rank: view(ranked[rank]))

    def newest(self, entries: Iterable[tuple[int, T]], view: Callable[[T], V]) -> Page[V]:
        """From a topic's records, with their offsets."""
        return self.of({-offset: item for offset, item in entries}, int, view)


async def _paging(
    board: TheBoard,
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT, description="Items on a page.")] = 100,
    cursor: Annotated[str | None, Query(description="The last page's `next_cursor`.")] = None,
) -> _Paging:
    return _Paging(board, limit, cursor)


Paging = Annotated[_Paging, Depends(_paging)]
