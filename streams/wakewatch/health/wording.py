"""Words that several parts say, so that each is worded once. A cause's are its rule's."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from wakewatch.health.signals import ProviderTrouble
from wakewatch_schemas.outputs import Resolution
from wakewatch_schemas.summaries import Held, Pending

RESOLUTIONS: dict[Resolution, str] = {
    "progress": "it made progress",
    "human": "a person stepped in",
    "closed": "it was closed",
    "handed_off": "it was handed to a person",
    "recovered": "it recovered",
    "expired": "its cause aged out",
}
ADVICE: dict[ProviderTrouble, str] = {
    "rate_limited": "check the provider's quota",
    "auth_required": "renew {}",
}
"""What to do about a provider's error. The place is for whose login it is."""


def listed(phrases: Sequence[str], last: str = "and") -> str:
    """Such as "a, b and c"."""
    return f" {last} ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def why_not(held: Held | None, pending: Iterable[Pending] = ()) -> list[str]:
    """Why an issue is not being escalated, and until when, a line for each reason."""
    lines = [_until(f"held: {held.reason}", held.until)] if held else []
    return lines + [_until(it.reason, it.until) for it in pending]


def _until(reason: str, until: datetime | None) -> str:
    return f"{reason}, until {until.astimezone(UTC):%F %R} UTC" if until else reason
