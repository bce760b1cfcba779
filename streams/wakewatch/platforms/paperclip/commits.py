"""Finds the commits that runs make, which leave no row in Paperclip.

An agent controls its folder, its `.git/config` included. So the only command run there is
`rev-list`, which starts no hook, pager, filter or diff program, and it is kept from fetching and
from checking signatures, the two ways in which it could still be made to run something.
"""

import asyncio
import os
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import structlog

from wakewatch.platforms.paperclip import metrics
from wakewatch.platforms.paperclip.rows import Commit, Rows, Run
from wakewatch.settings.paperclip import PaperclipSettings

log = structlog.get_logger()

MAX_COMMITS = 1000
_TIMEOUT = 5.0
_FRESH_FOR = 15.0
_SHUNNED_FOR = 300.0
_GIT = ("git", "-c", "safe.directory=*", "-c", "core.fsmonitor=false", "rev-list")
_ENVIRONMENT = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}


@dataclass
class _Look:
    """What was found in a folder, for which runs, and for how long that answer will do."""

    runs: set[tuple[str, datetime | None]] | None
    """None if git failed."""
    commits: list[Commit]
    expires: float


class Workspaces:
    """Looks in a folder when a run there starts or ends, and now and then while one goes on."""

    def __init__(self, paperclip: PaperclipSettings) -> None:
        self._wanted = paperclip.commits
        self._folders = {name.lower(): path for name, path in paperclip.workspaces.items()}
        self._looks: dict[Path, _Look] = {}
        self._slots = asyncio.Semaphore(4)

    async def commits_of(self, rows: Rows) -> list[Commit]:
        """The commits on each workspace's HEAD that are dated within one of the runs."""
        names = {agent.id: agent.name.lower() for agent in rows.agents}
        by_folder = defaultdict(list)
        for run in rows.runs if self._wanted else ():
            given = self._folders.get(run.agent_id) or self._folders.get(
                names.get(run.agent_id, "")
            )
            if run.started_at and (folder := given or run.folder):
                by_folder[Path(folder)].append(run)
        looks = await asyncio.gather(*(self._look(*each) for each in by_folder.items()))
        self._looks = dict(zip(by_folder, looks, strict=True))
        return [commit for look in looks for commit in look.commits]

    async def _look(self, folder: Path, runs: list[Run]) -> _Look:
        states = {(run.id, run.ended_at) for run in runs}
        last = self._looks.get(folder)
        if last and last.runs in (states, None) and time.monotonic() < last.expires:
            return last
        spans = {run.id: (run.started_at, run.ended_at) for run in runs if run.started_at}
        ends = [end for _, end in spans.values() if end]
        since = min(start for start, _ in spans.values())
        try:
            async with self._slots:
                found = await history(folder, since, max(ends) if len(ends) == len(spans) else None)
        except (OSError, TimeoutError) as error:
            metrics.ERRORS.labels("git").inc()
            log.warning("cannot read commits", folder=str(folder), error=repr(error))
            return _Look(None, [], time.monotonic() + _SHUNNED_FOR)
        commits = [
            Commit(run_id, tree, max(at, start))
            for run_id, (start, end) in spans.items()
            for at, tree in found
            if start.replace(microsecond=0) <= at <= (end or at)  # git counts whole seconds
        ]
        return _Look(states, commits, time.monotonic() + _FRESH_FOR)


async def history(
    folder: Path, since: datetime, until: datetime | None
) -> list[tuple[datetime, str]]:
    """The time and tree of each commit in that span that changed a file. No repository, none."""
    if not _in_repository(folder):
        return []
    span = [f"--max-age={int(since.timestamp())}"]
    span += [f"--min-age={int(until.timestamp())}"] if until else []
    process = await asyncio.create_subprocess_exec(
        *_GIT,
        *("--no-merges", "--ignore-missing", f"--max-count={MAX_COMMITS}", "--format=%ct %T"),
        *(*span, "HEAD", "--", ":/"),
        cwd=folder,
        env=_ENVIRONMENT | {"PATH": os.environ.get("PATH", os.defpath)},
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        async with asyncio.timeout(_TIMEOUT):
            output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise OSError(f"git rev-list ended with status {process.returncode}")
    found = []
    for line in output.decode(errors="replace").splitlines():
        seconds, _space, tree = line.partition(" ")
        with suppress(ValueError, OverflowError, OSError):  # a heading, or an absurd date
            found.append((datetime.fromtimestamp(int(seconds), UTC), tree))
    return found


def _in_repository(folder: Path) -> bool:
    with suppress(OSError, ValueError):
        places = (folder, *folder.parents)
        return folder.is_dir() and any((place / ".git").exists() for place in places)
    return False
