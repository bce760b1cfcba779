"""What a wake row means. Its `reason` is free text, so only whole, known values are matched."""

from wakewatch.platforms.paperclip.rows import Wake
from wakewatch_schemas.events import WakeOutcome

OUR_REASON = "wakewatch_requeue"

RECOVERY = frozenset(
    {
        "execution_review_participant_recovery",
        "finish_successful_run_handoff",
        "issue_assignment_recovery",
        "issue_continuation_needed",
        "issue_disposition_repair",
        "issue_monitor_recovery",
        "issue_monitor_recovery_issue",
        "issue_review_path_lost",
        "missing_issue_comment",
        "native_safe_replacement",
        "process_lost_retry",
        "run_liveness_continuation",
        "source_scoped_recovery_action",
        "task_watchdog_stopped_subtree",
    }
)
"""Paperclip found the work unfinished and tries again at once.

Its capped retries after a planned delay, such as `transient_failure_retry`, are not here. They are
no loop, and if they keep failing, the streak of failures names the real cause.
"""

SCHEDULED = frozenset(
    {"ai_connection_busy_retry", "heartbeat_timer", "issue_monitor_due", "workspace_busy_retry"}
)
"""A clock asked: a timer, a monitor, or a turn at something that was in use."""

_MERGED = "issue_execution_same_name"
_THROTTLED = "issue_rewake_throttled"
_DEFERRED = ("issue_execution_deferred", "issue_execution_promoted")


def reason_of(wake: Wake) -> str | None:
    """Why the wake was asked for. Deferring or throttling one overwrites its `reason`."""
    return wake.deferred_reason or wake.skipped_reason or wake.reason


def is_recovery(wake: Wake, after_commit: bool) -> bool:
    """A wake that was merged into a live run has lost its reason, but still names a retry.

    Paperclip cannot see commits, so it throttles an agent that only commits, and records a skipped
    wake at every tick meanwhile. Those are one continuation waiting for its turn, and no loop.
    """
    if after_commit and wake.reason == _THROTTLED:
        return False
    return reason_of(wake) in RECOVERY or (wake.reason == _MERGED and bool(wake.retry_of))


def is_scheduled(wake: Wake) -> bool:
    """Whether a clock asked for it."""
    return wake.source == "timer" or reason_of(wake) in SCHEDULED


def outcome_of(wake: Wake) -> WakeOutcome:
    """`accepted` promises a run soon, so a wake that waits behind a live run is not that.

    The answer is the same at every stage of the row's life.
    """
    if wake.status in ("coalesced", "deferred_issue_execution") or wake.reason in _DEFERRED:
        return "coalesced"
    return "skipped" if wake.status in ("skipped", "cancelled") and not wake.run_id else "accepted"
