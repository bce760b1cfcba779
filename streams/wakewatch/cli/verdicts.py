"""`wakewatch verdicts`."""

import json
import os
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from wakewatch.cli.options import AsJson
from wakewatch.serving.terminal import console, counted, printable
from wakewatch.settings import UserError
from wakewatch.verdicts.history import BOOKKEEPING, Audit, Commit, audit
from wakewatch_schemas.vocabulary import CLAIMS

app = typer.Typer()

_LIES_SHOWN = 20
_LOG = "log -z --reverse --topo-order --root --name-only --no-renames --no-show-signature"
_FORMAT = "--format=%x00%H %ct %P%x00%s%x00%b"


@app.command()
def verdicts(
    repo: Annotated[Path, typer.Argument(metavar="REPO", help="A git repository.")],
    revisions: Annotated[
        str, typer.Option(metavar="RANGE", help="A branch, or a range such as v1.0..main.")
    ] = "HEAD",
    bookkeeping: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="More paths in which a change delivers nothing."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Report a git history's verdict tokens, the lies among them, and what blocks its runs."""
    shallow = _git(repo, "rev-parse", "--is-shallow-repository").strip() == "true"
    found = audit(
        _commits(repo, revisions),
        [*BOOKKEEPING, *(bookkeeping or [])],
        partial=shallow or ".." in revisions,
    )
    if as_json:
        print(json.dumps(_as_json(found)))
    else:
        console().print("\n".join(_as_lines(found)), soft_wrap=True)


def _git(repo: Path, *arguments: str) -> str:
    """Variables that a hook has set must not point git at another repository."""
    env = {name: it for name, it in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    try:
        done = subprocess.run(["git", "-C", repo, *arguments], capture_output=True, env=env)
    except OSError as error:
        raise UserError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
        raise UserError(printable(f"cannot read the history of {repo}: {complaint}"))
    return done.stdout.decode(errors="replace")


def _commits(repo: Path, revisions: str) -> Iterator[Commit]:
    """Fields end in NUL, which no message holds, and an empty one ends a commit's paths."""
    may_be_unborn = ["--ignore-missing"] if revisions == "HEAD" else []
    options = [*_LOG.split(), _FORMAT, "--encoding=UTF-8", *may_be_unborn]
    fields = iter(_git(repo, *options, "--end-of-options", revisions, "--").split("\0")[1:])
    for header in fields:
        sha, seconds, *parents = header.split()
        subject, body = next(fields), next(fields)
        paths = [path.removeprefix("\n") for path in takewhile(bool, fields)]
        time = datetime.fromtimestamp(int(seconds), UTC)
        yield Commit(sha, time, subject, body, paths, is_root=not parents)


def _as_json(found: Audit) -> dict[str, object]:
    return {
        "commits": found.commits,
        "tokens": found.tokens,
        "lies": [
            {
                "commit": lie.commit.sha,
                "time": lie.commit.time.isoformat(),
                "token": lie.token,
                "subject": lie.commit.subject,
            }
            for lie in found.lies
        ],
        "reasons": [
            {
                "key": blocker.reason.key,
                "runs": blocker.runs,
                "recurring": blocker.recurring,
                "remedy": blocker.remedy,
                "label": blocker.reason.label,
                "fix": blocker.reason.fix,
                "latest_commit": blocker.latest.sha,
            }
            for blocker in found.blockers
        ],
    }


def _as_lines(found: Audit) -> Iterator[str]:
    yield f"{counted(len(found.claims), 'verdict token')} in {counted(found.commits, 'commit')}"
    if not found.claims:
        yield "A token is written in a commit's subject, as in verdict=LIVE."
        return
    for token, count in found.tokens.items():
        yield f"  {count:>5,}  {token:<16} {CLAIMS[token]}"

    lies = found.lies
    yield f"\nLies, which claim delivery with no commit of work behind them: {len(lies):,}"
    if len(lies) > _LIES_SHOWN:
        yield f"  The latest {_LIES_SHOWN}; --json lists them all."
    for lie in lies[-_LIES_SHOWN:]:
        commit = lie.commit
        yield f"  {commit.sha[:10]}  {commit.time:%Y-%m-%d}  {printable(commit.subject, 120)}"

    blockers = found.blockers
    for heading, recurring in (("Recurring reasons", True), ("Reasons seen once", False)):
        if group := [blocker for blocker in blockers if blocker.recurring == recurring]:
            yield f"\n{heading}"
        for blocker in group:
            remedy = blocker.remedy or "ask a person"
            runs, latest = counted(blocker.runs, "run"), blocker.latest.sha[:10]
            yield f"  {blocker.reason.key}: {runs}, latest {latest}, remedy: {remedy}"
            yield f"    {blocker.reason.label}. {blocker.reason.fix}"
