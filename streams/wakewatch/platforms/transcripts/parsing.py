"""From a record's text to its fields."""

import json
import re
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path, PurePath
from typing import Any

import msgspec

from wakewatch.platforms.transcripts.reader import File, Record
from wakewatch_schemas.text import text_of

_LOGGED = re.compile(r'[^{"\n]{0,60}\d\d:\d\d:\d\d[^{"\n]{0,60}(?=\{")')
"""What a logger puts before a line, as `ts` or `docker logs -t` does."""
_EXACT_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:?\d\d)")


@cache
def _decoder(shape: Any) -> Callable[[str | bytes], Record]:
    return msgspec.json.Decoder(shape).decode


def record_in(text: str | bytes, shape: Any = dict) -> Record | None:
    """The JSON object, or None if it is not one. It may lack what `shape` does not name."""
    try:
        return _decoder(shape)(text)
    except (ValueError, RecursionError):
        pass
    line = text if isinstance(text, str) else text_of(text, "replace")
    before = found[0] if (found := _LOGGED.match(line)) else ""
    try:  # JavaScript cuts a text in the middle of an emoji, which only this reader takes
        record = json.loads(line[len(before) :])
    except (ValueError, RecursionError):
        return None
    if time := _EXACT_TIME.search(before):
        record.setdefault("timestamp", time[0])
    return record if isinstance(record, dict) else None


def file_at(path: Path) -> File:
    """Raises `OSError`."""
    return File(path.absolute(), path.stat().st_mtime, _json_in)


def _json_in(path: PurePath) -> Any:
    try:
        return _parsed(Path(path), Path(path).stat().st_mtime_ns)
    except (OSError, ValueError, RecursionError):
        return None


@lru_cache(4)
def _parsed(path: Path, version: int) -> Any:
    return json.loads(text_of(path.read_bytes(), "replace"))
