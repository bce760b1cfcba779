"""Verdict tokens in a history of commits, held against the commits that were really made.

A commit whose subject has a token ends a run. The run delivered the commits of real work since
the token before, its own included.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase

from wakewatch_schemas import vocabulary as words
from wakewatch_schemas.vocabulary import BlockedReason, GateVerdict, OutcomeVerdict

BOOKKEEPING = ("*.log", "log.*", "*/log.*", "logs/*", "journal.*", "docs/dispatch*", ".dos/*")
"""Paths in which a loop keeps notes on itself. Changing them delivers nothing."""

_NOTES = re.compile(r"docs/(dispatch|fanout|_plans)|(\S+: )?archive\b.*verdict", re.IGNORECASE)
_FIRST = re.compile(r"(\S+: )?(init|first|start|set ?up|root|empty)", re.IGNORECASE)
_RUN_ID = re.compile(r"\brun(?:[_-]id)?=([\w.-]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Commit:
    """What is read of one commit."""

    sha: str
    time: datetime
    subject: str
    body: str = ""
    paths: Sequence[str] = ()
    is_root: bool = False


@dataclass(frozen=True)
class Claim:
    """One token, and what stands behind it."""

    commit: Commit
    token: str
    shipped: int | None
    """Commits of real work, or None if they may lie beyond the start of a partial history."""

    @property
    def lying(self) -> bool:
        """Whether it claims delivery and there was none."""
        return words.is_lying(self.token, self.shipped)

    @property
    def reason(self) -> BlockedReason | None:
        """Why the run was blocked, if it was."""
        if self.lying:
            return words.BLOCKED_REASONS["lying_verdict_token"]
        if self.token in (GateVerdict.BLOCKED, OutcomeVerdict.BLOCKED_OUTCOME):
            return words.reason_from_text(f"{self.commit.subject}\n{self.commit.body}")
        return None

    @property
    def run(self) -> str:
        """The id that the subject gives as `run=ID`, or else the commit's."""
        named = _RUN_ID.search(self.commit.subject)
        return named[1] if named else self.commit.sha


@dataclass(frozen=True)
class Blocker:
    """One reason, over the whole history."""

    reason: BlockedReason
    runs: int
    latest: Commit

    @property
    def recurring(self) -> bool:
        """Whether it has hit several distinct runs."""
        return self.runs >= words.RECURRING_RUNS

    @property
    def remedy(self) -> words.Remedy | None:
        """The remedy, given its recurrence."""
        return words.remedy_for(self.reason.key, self.runs)


@dataclass
class Audit:
    """What a history shows."""

    commits: int = 0
    claims: list[Claim] = field(default_factory=list)

    @property
    def tokens(self) -> dict[str, int]:
        """How often each token was written, commonest first."""
        return dict(Counter(claim.token for claim in self.claims).most_common())

    @property
    def lies(self) -> list[Claim]:
        """Oldest first."""
        return [claim for claim in self.claims if claim.lying]

    @property
    def blockers(self) -> list[Blocker]:
        """Those that hit most runs first."""
        hit: defaultdict[BlockedReason, list[Claim]] = defaultdict(list)
        for claim in self.claims:
            if reason := claim.reason:
                hit[reason].append(claim)
        found = [
            Blocker(reason, len({claim.run for claim in claims}), claims[-1].commit)
            for reason, claims in hit.items()
        ]
        return sorted(found, key=lambda blocker: -blocker.runs)


def audit(
    commits: Iterable[Commit], bookkeeping: Sequence[str] = BOOKKEEPING, *, partial: bool = False
) -> Audit:
    """Go through the commits, oldest first. `partial` says that older ones are missing."""
    result = Audit()
    work = 0
    for commit in commits:
        result.commits += 1
        work += _is_work(commit, bookkeeping)
        token = words.find_token(commit.subject)
        if token and not commit.subject.startswith('Revert "'):
            unknown = partial and not result.claims and not work
            result.claims.append(Claim(commit, token, None if unknown else work))
            work = 0
    return result


def _is_work(commit: Commit, bookkeeping: Sequence[str]) -> bool:
    if _NOTES.match(commit.subject) or (commit.is_root and _FIRST.match(commit.subject)):
        return False
    return any(not any(fnmatchcase(path, glob) for glob in bookkeeping) for path in commit.paths)
