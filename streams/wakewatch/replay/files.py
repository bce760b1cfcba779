"""Reads events from files as people save them: plain or compressed, UTF-8 or UTF-16, any layout."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pyzstd

from wakewatch.replay.intake import Intake
from wakewatch.replay.splitting import Splitter
from wakewatch.serving.files import MAX_RECORD
from wakewatch.settings import UserError
from wakewatch_schemas import Rejected
from wakewatch_schemas.text import KEEP_BYTES, open_text

STDIN = Path("-")
BROKEN_ARCHIVE = (EOFError, zlib.error, gzip.BadGzipFile, pyzstd.ZstdError)
_CHUNK = 1 << 16
_ZSTD = b"\x28\xb5\x2f\xfd"

Advance = Callable[[int], None]


def total_size(paths: Iterable[Path]) -> int | None:
    """The bytes in all the files, if known. Raises `UserError` for one that is not there."""
    sizes = []
    for path in paths:
        if path != STDIN and (path.is_dir() or not path.exists()):
            why = "it is a folder; name the files in it" if path.is_dir() else "no such file"
            raise UserError(f"cannot read {path}: {why}")
        sizes.append(path.stat().st_size if path != STDIN and path.is_file() else None)
    return None if None in sizes else sum(filter(None, sizes))


def read_file(
    path: Path, intake: Intake, advance: Advance = lambda _: None, name: str | None = None
) -> None:
    """Offer each record of the file to the intake. `advance` hears of each stretch of bytes."""
    for origin, record in records_of(path, advance, name):
        if isinstance(record, Rejected):
            intake.reject(origin, record)
        else:
            intake.offer(origin, record)


def records_of(
    path: Path, advance: Advance = lambda _: None, name: str | None = None
) -> Iterator[tuple[str, bytes | Rejected]]:
    """Each record's `FILE:LINE` and its bytes, and last any fault of the file as a whole."""
    name = name or ("<stdin>" if path == STDIN else str(path))
    faults: list[str] = []
    with opened(path, advance) as stream:
        # Bytes that are not UTF-8 pass through, so that only their own record is rejected.
        records = Splitter(_text_of(stream, KEEP_BYTES, faults))
        for line, text in records:
            yield f"{name}:{line}", text.encode(errors="surrogateescape")
    if records.in_array:
        faults.append("the file ends before its array is closed")
    if faults:
        yield f"{name}:{records.line}", Rejected("invalid_json", faults[0])


def texts_of(
    path: Path, advance: Advance = lambda _: None
) -> Generator[tuple[int, str], None, None]:
    """Each record's line number and text, however large. Raises `Rejected` if it is cut off."""
    faults: list[str] = []
    with opened(path, advance) as stream:
        yield from Splitter(_text_of(stream, "replace", faults), MAX_RECORD)
    if faults:
        raise Rejected("invalid_json", faults[0])


def lines_of(
    path: Path, advance: Advance = lambda _: None
) -> Generator[tuple[int, bytes], None, None]:
    """The same, much faster, for a file that is known to have a record on each line."""
    with opened(path, advance) as stream:
        try:
            yield from enumerate(iter(partial(stream.readline, MAX_RECORD), b""), 1)
        except BROKEN_ARCHIVE as error:
            raise Rejected("invalid_json", _broken(error)) from None


@contextmanager
def opened(path: Path, advance: Advance = lambda _: None) -> Iterator[io.BufferedIOBase]:
    """The file's bytes, decompressed. Raises `UserError` if it cannot be read."""
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            buffered = io.BufferedReader(_Source(file, advance), _CHUNK)
            if (head := buffered.peek(4)).startswith(_ZSTD):
                yield pyzstd.ZstdFile(buffered)  # zstandard's reader takes a cut for the end
            else:
                yield gzip.GzipFile(fileobj=buffered) if head[:2] == b"\x1f\x8b" else buffered
    except OSError as error:
        name = "<stdin>" if path == STDIN else path
        raise UserError(f"cannot read {name}: {error.strerror or error}") from None


class _Source(io.RawIOBase):
    """A file that tells how much of it has been read."""

    def __init__(self, file: BinaryIO, advance: Advance) -> None:
        self._file = file
        self._advance = advance

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._advance(len(data))
        return len(data)


def _text_of(stream: io.BufferedIOBase, errors: str, faults: list[str]) -> Iterator[str]:
    """The text, with every kind of line end as a line feed. A broken archive adds to `faults`."""
    try:
        yield from iter(partial(open_text(stream, errors).read, io.DEFAULT_BUFFER_SIZE), "")
    except BROKEN_ARCHIVE as error:
        faults.append(_broken(error))


def _broken(error: Exception) -> str:
    return f"broken gzip or zstd, so the rest of the file is lost: {error}"
