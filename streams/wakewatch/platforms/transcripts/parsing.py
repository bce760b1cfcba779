"""From a record's text to its fields."""

import json
import re
from bisect import bisect
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path, PurePath
from typing import Any

import msgspec

from wakewatch.platforms.transcripts.reader import File, Record
from wakewatch_schemas.text import text_of

_BATCH = 5
"""Files within a second or two. The end of a lap writes up to three or four."""
_LOGGED = re.compile(r'[^{"\n]{0,60}\d\d:\d\d:\d\d[^{"\n]{0,60}(?=\{")')
"""What a logger puts before a line, as `ts` or `docker logs -t` does. It may add more after."""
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
    try:  # JavaScript cuts a text in the middle of an emoji, which only this reader takes
        record = _after(stamp[0], line) if (stamp := _LOGGED.match(line)) else json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def _after(stamp: str, line: str) -> Record:
    record: Record = json.JSONDecoder().raw_decode(line, len(stamp))[0]
    if time := _EXACT_TIME.search(stamp):
        record.setdefault("timestamp", time[0])
    return record


def file_at(path: Path) -> File:
    """Raises `OSError`."""
    modified = path.stat().st_mtime
    return File(path.absolute(), modified, _json_in, partial(_is_in_a_batch, path.parent, modified))


def _is_in_a_batch(folder: Path, modified: float) -> bool:
    try:
        times = _times_in(folder, folder.stat().st_mtime_ns)
    except OSError:
        return False
    return bisect(times, modified + 1) - bisect(times, modified - 1) >= _BATCH


@lru_cache(16)
def _times_in(folder: Path, version: int) -> list[float]:
    return sorted(it.lstat().st_mtime for it in folder.iterdir())


def _json_in(path: PurePath) -> Any:
    try:
        return _parsed(Path(path), Path(path).stat().st_mtime_ns)
    except (OSError, ValueError, RecursionError):
        return None


@lru_cache(4)
def _parsed(path: Path, version: int) -> Any:
    return json.loads(text_of(path.read_bytes(), "replace"))
