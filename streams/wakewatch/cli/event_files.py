"""What `replay`, `send` and `dead-letters` share: reading files of events, with progress."""

import gc
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from wakewatch.serving.terminal import console, counted, say
from wakewatch.settings import UserError
from wakewatch.settings.base import DAY, parse_duration
from wakewatch.settings.kafka import KafkaSettings
from wakewatch_schemas.fields import read_time

if TYPE_CHECKING:
    from wakewatch.replay.intake import Intake

T = TypeVar("T")

UNTIL_HELP = "Run the clock on to this time, to `now`, or by such as `+3h` after the last event."
PATHS_HELP = (
    "Files or folders of transcripts, saved OTLP, Paperclip's tables or events. `-` is stdin."
)
_FURTHEST = 100 * 365 * DAY
_QUIET_SECONDS = 1.0
_LOG_EVERY_SECONDS = 10.0


@contextmanager
def new_intake() -> Iterator["Intake"]:
    """An empty intake that complains on standard error."""
    from wakewatch.replay.intake import Intake
    from wakewatch.replay.ordering import OrderedEvents

    gc.set_threshold(300_000, 10, 100)  # events make no cycles, and looking for any takes a fifth
    with OrderedEvents() as events:
        yield Intake(events, say)


def read_files(paths: list[Path], intake: "Intake") -> None:
    """Read them all. One that is not there is refused before any is read."""
    from wakewatch.replay.files import read_file, total_size

    with progress("Reading", total_size(paths)) as advance:
        for path in paths:
            read_file(path, intake, advance)


async def send_intake(kafka: KafkaSettings, intake: "Intake", until: float | None = None) -> None:
    """Publish its events, and say how many."""
    from wakewatch.replay.sending import send_events
    from wakewatch.serving.logs import configure_logs

    configure_logs()
    await send_events(kafka, tracked(intake.events, len(intake.events), "Sending"), until)
    rejected = f"; {counted(intake.rejected, 'record')} rejected" if intake.rejected else ""
    say(f"Sent {counted(len(intake.events), 'event')} to {kafka.servers[0]}{rejected}.")


def clock_end(text: str | None) -> Callable[["Intake"], float | None]:
    """Check an `--until` now. The result gives its time, once the events have been read."""
    try:
        later = parse_duration(text[1:]) if text and text.startswith("+") else None
        fixed = moment_of(text) if text and later is None else None
        if later and later > _FURTHEST:
            raise ValueError(text)
    except ValueError:
        raise UserError(
            f"--until should be a time such as 2026-03-02T15:00:00Z, `now` or `+3h`, not {text!r}"
        ) from None

    def resolved(intake: "Intake") -> float | None:
        last = intake.events.latest
        if last is not None and fixed is not None and fixed < last:
            say("note: --until is before the last event, so the clock stops at that event")
            return last
        return last + later if last is not None and later is not None else fixed

    return resolved


def start_of(since: str) -> float:
    """The time of a `--since`, in epoch seconds."""
    try:
        is_age = since.strip()[-1:].isalpha() and ":" not in since and since.lower() != "now"
        return time.time() - parse_duration(since) if is_age else moment_of(since)
    except ValueError:
        raise UserError(f"--since should be an age such as 7d, or a time, not {since!r}") from None


def moment_of(text: str) -> float:
    """Epoch seconds, from a time or `now`. Raises `ValueError`."""
    return time.time() if text.strip().lower() == "now" else read_time(text).timestamp()


def tracked(items: Iterable[T], total: int, doing: str, *, shown: bool = True) -> Iterator[T]:
    """The items, with progress on standard error if they take long."""
    with progress(doing, total, shown=shown) as advance:
        for count, item in enumerate(items, 1):
            yield item
            if not count % 1024:
                advance(1024)


@contextmanager
def progress(
    doing: str, total: int | None, *, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Nothing for quick work. Then a bar at a terminal, or else a line now and then."""
    from rich.progress import Progress

    at_terminal = sys.stderr.isatty()
    bar = Progress(console=console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(doing, total=total)
    due = time.monotonic() + (_QUIET_SECONDS if at_terminal else _LOG_EVERY_SECONDS)

    def advance(amount: int) -> None:
        nonlocal due
        bar.advance(task, amount)
        if shown and time.monotonic() > due:
            due = time.monotonic() + _LOG_EVERY_SECONDS
            if at_terminal:
                bar.start()
            else:
                say(f"{doing}: {bar.tasks[0].percentage:.0f}%" if total else f"{doing}...")

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
