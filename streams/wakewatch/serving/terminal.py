"""Words and figures for a person at a terminal."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime

from rich.console import Console

_PIPED_WIDTH = 100


def printable(text: object, limit: int | None = None) -> str:
    """Somebody else's text on one line, with nothing in it that a terminal would obey."""
    whole = str(text)
    shown = whole if limit is None or len(whole) <= limit else f"{whole[: limit - 1]}…"
    return "".join(char if char.isprintable() else " " for char in shown)


def masked(text: str, secrets: Iterable[str]) -> str:
    """The text without them. The longest goes first, since one may hold another."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup in what it prints, and keeps its lines short."""
    if reconfigure := getattr(sys.stderr if stderr else sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    made.width = min(made.width, _PIPED_WIDTH)
    return made


def say(message: str) -> None:
    """One line on standard error."""
    print(printable(message), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    """Such as "1 run" or "1,200 runs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def dollars(amount: float) -> str:
    """Such as "$1,200.50"."""
    return "under $0.01" if 0 < amount < 0.005 else f"${amount:,.2f}"


def cost(amount: float, estimated: bool | None, unpriced: str | None = None) -> str:
    """Such as "$1.20 (estimate; no price for my-model)"."""
    notes = ["estimate"] * bool(amount and estimated)
    notes += [f"no price for {printable(unpriced, 60)}"] if unpriced else []
    return f"{dollars(amount)} ({'; '.join(notes)})" if notes else dollars(amount)


def stamp(moment: datetime, *, date: bool = True) -> str:
    """In UTC, to the second."""
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S" if date else "%H:%M:%S")
