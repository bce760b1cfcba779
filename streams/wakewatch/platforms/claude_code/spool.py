"""Notes on disk until wakewatch has them: one small file each, in a folder of the user's own.

Only the standard library is used. Sending a note twice is harmless, so a file goes only after
the server has answered for it.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from wakewatch.platforms.digests import digest

MAX_NOTES = 10_000
MAX_BYTES = 32 * 1024 * 1024
MAX_AGE_SECONDS = 6 * 86_400
"""The worker refuses what is a week old."""


class Spool:
    """The notes that are meant for one server, oldest first."""

    def __init__(self, root: Path, url: str) -> None:
        self.folder = root / digest(url)[:12]

    def add(self, note: dict[str, Any]) -> None:
        """Store a note, whole or not at all, where only this user can read it."""
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        draft = self.folder / f"{int(note['at'] * 1e6):020d}-{os.getpid()}.draft"
        with open(draft, "w", opener=_private) as file:
            json.dump(note, file)
        draft.replace(draft.with_suffix(".json"))

    def waiting(self) -> list[Path]:
        """The notes' files."""
        return sorted(self.folder.glob("*.json"))

    def trim(self) -> None:
        """Drop the oldest files beyond the limits. The newest tell how things stand."""
        oldest, size = time.time() - MAX_AGE_SECONDS, 0
        newest_first = sorted(self.folder.glob("[0-9]*"), reverse=True)
        for count, path in enumerate(newest_first, start=1):
            with suppress(FileNotFoundError):
                status = path.stat()
                size += status.st_size
                if count > MAX_NOTES or size > MAX_BYTES or status.st_mtime < oldest:
                    path.unlink()

    @staticmethod
    def read(paths: list[Path]) -> list[Any]:
        """The notes in those files. One that is damaged, or gone, is passed over."""
        notes = []
        for path in paths:
            with suppress(FileNotFoundError, ValueError):
                notes.append(json.loads(path.read_bytes()))
        return notes

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Whether this process is, for now, the only one that sends."""
        with open(self.folder / "lock", "w", opener=_private) as lock:
            yield _try_lock(lock.fileno())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _try_lock(descriptor: int) -> bool:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
