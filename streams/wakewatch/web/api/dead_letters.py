"""The route for rejected records."""

from fastapi import APIRouter

from wakewatch.web.api.paging import Page, Paging, TheBoard
from wakewatch.web.entries import DeadLetterView

router = APIRouter(tags=["dead letters"])


@router.get("/dead-letters")
async def list_dead_letters(board: TheBoard, paging: Paging) -> Page[DeadLetterView]:
    """The latest records that could not be used, newest first."""
    return paging.newest(board.picture.dead_letters.newest(), lambda letter: letter)
