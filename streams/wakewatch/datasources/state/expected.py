"""What the author of a change saw and was promised. If it no longer holds, nothing is changed."""

from collections.abc import Iterator
from contextlib import contextmanager

from wakewatch.datasources.errors import Conflict
from wakewatch.datasources.sources.target import Target
from wakewatch.datasources.state.record import Author, SourceState
from wakewatch_schemas.datasources import Override, Proposal


@contextmanager
def as_expected(
    author: Author, target: Target, state: SourceState, subject: Proposal | Override | None
) -> Iterator[None]:
    """Raises `Conflict` unless the author's conditions hold around the block's edit."""
    if subject and author.if_updated_at not in (None, subject.updated_at):
        raise changed_meanwhile(state, subject.id)
    before = target.in_force(state.override).endpoint
    if author.if_endpoint not in (None, before):
        raise Conflict(f"nothing was changed: the endpoint has become {before} meanwhile")
    yield
    after = target.in_force(state.override).endpoint
    if author.then_endpoint not in (None, after):
        raise Conflict(
            f"nothing was changed: that would now put {after} in force, not {author.then_endpoint}"
        )


def changed_meanwhile(state: SourceState, subject_id: str) -> Conflict:
    """The refusal, with who was there first."""
    about = (it for it in reversed(state.audit) if subject_id in (it.proposal_id, it.override_id))
    if entry := next(about, None):
        subject, verb = entry.action.replace("_", " ").split(".")
        return Conflict(f"nothing was changed: {entry.by} has {verb} that {subject} meanwhile")
    return Conflict(f"nothing was changed: {subject_id} is no longer as it was")
