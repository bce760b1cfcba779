"""Who really did something. Only a person's act is a fresh start, so this errs towards "no person".

In Paperclip's `local_trusted` mode, every call with no token is logged as one user: a person's,
ours, and that of an agent which left its token out.
"""

from datetime import datetime, timedelta

from wakewatch.platforms.paperclip import wakes
from wakewatch.platforms.paperclip.memory import IssueMemory
from wakewatch.platforms.paperclip.rows import Activity, Wake
from wakewatch.platforms.paperclip.standing import new_value
from wakewatch_schemas.events import Actor, WakeSource

OUR_MARK = "**wakewatch**"
"""Every comment of ours begins with it."""

_ANYBODY = "local-board"
_LAST_WORDS = timedelta(seconds=2)
"""What a run asks for as it exits is recorded just after its end."""


def is_our_comment(entry: Activity) -> bool:
    """Whether the entry records a comment that wakewatch made."""
    return bool(entry.snippet and entry.snippet.startswith(OUR_MARK))


def behind_entry(entry: Activity, issue: IssueMemory) -> Actor:
    """A hand-off is no fresh start, whoever made it, so ours need not be told from a person's."""
    if is_our_comment(entry) or new_value(entry.user_change):
        return "system"
    if entry.actor_type == "user" and entry.actor_id == _ANYBODY and entry.run_id:
        return "agent"
    return _behind(entry.actor_type, entry.actor_id, entry.created_at, issue)


def behind_wake(wake: Wake, issue: IssueMemory) -> WakeSource:
    """The wake's `source` column does not say: a person's comment is `automation` there."""
    by_our_comment = wake.comment_id is not None and wake.comment_id == issue.our_comment
    if wake.ours or by_our_comment or wakes.reason_of(wake) == wakes.OUR_REASON:
        return "system"
    if wakes.is_scheduled(wake):
        return "timer"
    kind, name = wake.requested_by_actor_type, wake.requested_by_actor_id
    return _behind(kind, name, wake.requested_at, issue)


def _behind(kind: str | None, name: str | None, at: datetime, issue: IssueMemory) -> Actor:
    if kind != "user":
        return "agent" if kind == "agent" else "system"
    just_ended = issue.last_finish is not None and at < issue.last_finish + _LAST_WORDS
    return "agent" if name == _ANYBODY and (issue.executing or just_ended) else "human"
