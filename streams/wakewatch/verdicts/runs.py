"""How a finished run really ended: by what was measured first, and by what it says last."""

import re
from dataclasses import dataclass

from wakewatch.settings.triage import TriageSettings
from wakewatch_schemas import RunFinished
from wakewatch_schemas import vocabulary as words
from wakewatch_schemas.events import Triage
from wakewatch_schemas.vocabulary import GateVerdict, OutcomeVerdict

_BLOCKED = (GateVerdict.BLOCKED, OutcomeVerdict.BLOCKED_OUTCOME)
_BLAMELESS = (GateVerdict.RACE, GateVerdict.DRAIN)
_HELD_UP = (*_BLOCKED, words.COLLISION, words.RATE_LIMITED)
_MAX_TOKEN = 64


@dataclass(frozen=True, slots=True)
class RunVerdict:
    """What `run.judged` says, and what the health rules need to know."""

    triage: Triage
    outcome: str | None
    lying: bool
    reason: str
    """One sentence."""
    token: str | None
    blocked_reason: str | None
    """A known key, if the run was blocked or its token lied."""
    delivered: bool
    """Delivery was measured, which is progress."""
    blameless: bool
    """The run counts toward no failure limit."""
    rate_limited: bool
    replan: bool
    """The plan is out of date, though nothing is blocked."""
    gave_up: bool
    """The run said that it has stopped for good, and no remedy is routed for it."""


def judge_run(
    event: RunFinished, triage: TriageSettings, *, title: str | None, looped: bool
) -> RunVerdict | None:
    """The verdict on a run, or None if it carries no token, no measurement and no messages.

    `title` stands in when the run has none, and `looped` says that it ended in a tool loop.
    """
    measured = event.shipped is not None or event.expected is not None
    if not (measured or event.verdict or event.blocked_reason or event.messages or event.error):
        return None
    token = _token(event)
    if not (measured or token or event.blocked_reason or event.messages):
        return None

    lying = words.is_lying(token, event.shipped)
    blocker = _blocker(event, token, lying)
    outcome = _outcome(event, token)
    verdict, reason = _by_facts(event, token, outcome, blocker) or ("escalate", "Nothing is known.")
    return RunVerdict(
        triage=verdict,
        outcome=outcome and outcome.value,
        lying=lying,
        reason=reason,
        token=token,
        blocked_reason=blocker.key if blocker else None,
        delivered=bool(event.shipped),
        blameless=token in _BLAMELESS,
        rate_limited=token == words.RATE_LIMITED,
        replan=token == GateVerdict.STALE_STAMP,
        gave_up=False,
    )


def _last_words(event: RunFinished) -> str:
    said = [message.text for message in event.messages or () if message.role == "assistant"]
    return said[-1] if said else ""


def _token(event: RunFinished) -> str | None:
    given = event.verdict or ""
    return (
        words.find_token(given)
        or words.normalize_token(given.strip()[:_MAX_TOKEN])
        or words.find_token(_last_words(event))
        or words.find_token(event.error or "")
    )


def _is_blocked(event: RunFinished, token: str | None) -> bool:
    named = bool((event.blocked_reason or "").strip())
    return token in _BLOCKED or (named and token in (None, words.COLLISION))


def _blocker(event: RunFinished, token: str | None, lying: bool) -> words.BlockedReason | None:
    if lying:
        return words.BLOCKED_REASONS["lying_verdict_token"]
    all_delivered = event.expected and (event.shipped or 0) >= event.expected
    if all_delivered or not _is_blocked(event, token):
        return None
    given = (event.blocked_reason or "").strip()
    if known := words.blocked_reason(given.lower()):
        return known
    reason = words.reason_from_text(given or f"{event.error or ''}\n{_last_words(event)}")
    is_unknown_key = reason in words.CATCH_ALLS and re.fullmatch(r"\w+", given)
    return None if is_unknown_key else reason


def _outcome(event: RunFinished, token: str | None) -> OutcomeVerdict | None:
    """The count decides what landed. When nothing did, the token can only say why not."""
    if event.shipped is None:
        return None
    if event.shipped:
        whole = event.shipped >= (event.expected or 0)
        return OutcomeVerdict.SHIPPED_CLEAN if whole else OutcomeVerdict.SHIPPED_DIRTY
    if token in _HELD_UP or _is_blocked(event, token):
        return OutcomeVerdict.BLOCKED_OUTCOME
    had_no_work = event.expected == 0 or token in (*_BLAMELESS, GateVerdict.STALE_STAMP)
    if had_no_work and not words.claims_delivery(token):
        return None
    return OutcomeVerdict.STALLED


def _by_facts(
    event: RunFinished,
    token: str | None,
    outcome: OutcomeVerdict | None,
    blocker: words.BlockedReason | None,
) -> tuple[Triage, str] | None:
    """What the measurement and the token settle, whatever the run's prose says."""
    share = f"{event.shipped} of {event.expected}" if event.expected else f"{event.shipped}"
    if words.is_lying(token, event.shipped):
        return "escalate", f"The run claimed {token}, but nothing was measured as delivered."
    if blocker:
        verdict: Triage = "errored" if blocker.needs_person else "escalate"
        return verdict, f"The run is blocked ({blocker.key}): {blocker.label.lower()}."
    if outcome is OutcomeVerdict.SHIPPED_DIRTY:
        return "escalate", f"Only {share} pieces of work were measured as delivered."
    if outcome is OutcomeVerdict.STALLED:
        return "escalate", f"The run ended as {event.status} with nothing measured as delivered."
    if token in words.CLAIMS and not (event.shipped or words.claims_delivery(token)):
        drained = token == GateVerdict.DRAIN and event.status == "succeeded" and not event.expected
        verdict = "finished" if drained else "escalate"
        return verdict, f"The run reported {token}, meaning that {words.CLAIMS[token]}."
    return None
