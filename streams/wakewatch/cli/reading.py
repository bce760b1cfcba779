"""Reads files and folders of any known format, for `replay`, `convert` and `scan`."""

import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from wakewatch.cli import event_files
from wakewatch.cli.sniffing import Input, sniff
from wakewatch.ingest import otlp, saved
from wakewatch.ingest.bodies import Refusal
from wakewatch.platforms.paperclip import export
from wakewatch.platforms.transcripts.events import Transcript, Transcripts
from wakewatch.platforms.transcripts.parsing import file_at, record_in
from wakewatch.replay import files
from wakewatch.replay.files import Advance
from wakewatch.replay.intake import Intake
from wakewatch.replay.splitting import Splitter
from wakewatch.serving.files import MAX_RECORD, files_under, suffix_of
from wakewatch.serving.terminal import counted, say
from wakewatch.settings import Settings, UserError
from wakewatch_schemas import AnyInput, Event, Rejected
from wakewatch_schemas.text import text_of

if TYPE_CHECKING:
    from wakewatch.platforms.exports import Exports

FAULTS_SHOWN = 3
"""Of one transcript. The rest are counted."""
KNOWN = (
    "wakewatch reads its own events, saved OTLP, Paperclip's tables, and the transcripts of "
    "Claude Code, Codex, Gemini CLI, Copilot CLI, pi and OpenClaw's cron runs"
)

_NO_OBJECT = Rejected("invalid_json", "the line is not a JSON object")


class Reading:
    """One command's reading. `since` leaves out what happened before then."""

    def __init__(self, settings: Settings, intake: Intake, since: float = 0.0) -> None:
        self.passed_over: list[Input] = []
        """The files of no known format that were found in folders."""
        self.too_old = 0
        """How many files were last written before `since`."""
        self._settings = settings
        self._intake = intake
        self._since = since
        self._transcripts = Transcripts(settings)

    def read(self, paths: list[Path]) -> None:
        """Raises `UserError`, before anything is read, if one is missing or all are of no use."""
        with tempfile.TemporaryDirectory() as scratch:
            inputs = self.find(paths, Path(scratch))
            if not inputs:
                seen = "".join(f" {it.name} starts with {it.seen}." for it in self.passed_over[:1])
                where = ", ".join(map(str, paths))
                raise UserError(f"found nothing to read in {where}.{seen} {KNOWN}.")
            self.take(inputs)
        if lines := [it for it in self.passed_over if suffix_of(it.path) == ".jsonl"]:
            first = f"The first, {lines[0].name}, starts with {lines[0].seen}"
            say(f"note: passed over {counted(len(lines), 'file')} of no known format. {first}.")

    def find(self, paths: list[Path], scratch: Path | None = None) -> list[Input]:
        """What there is to read. `scratch` takes a copy of what can be read only once."""
        files.total_size(it for it in paths if not it.is_dir())
        inputs: list[Input] = []
        with event_files.progress("Looking", None) as advance:
            for number, path in enumerate(paths):
                if path != files.STDIN and path.is_dir():
                    inputs += self._in_folder(path, advance)
                elif scratch and (path == files.STDIN or not path.is_file()):
                    inputs.append(_copied(path, scratch / str(number)))
                else:
                    inputs.append(sniff(path, str(path)))
        return inputs

    def take(self, inputs: list[Input]) -> None:
        """Read them, each transcript after those that began before it."""
        transcripts = sorted((it for it in inputs if it.format), key=lambda it: it.opening)
        self._transcripts.helpers_with_files = {it.opening.helper for it in transcripts} - {""}
        kept = {it.opening.session for it in transcripts if it.format and not it.format.is_output}
        wanted = [it for it in inputs if not it.format] + [
            it
            for it in transcripts
            if not (it.format and it.format.is_output and it.opening.session in kept)
        ]
        total = sum(it.path.stat().st_size for it in wanted if it.path.is_file())
        with event_files.progress("Reading", total) as advance:
            for found in wanted:
                try:
                    self._take(found, advance)
                except (Rejected, Refusal, *files.BROKEN_ARCHIVE) as error:
                    self._reject(found.name, error)
        if any(it.kind in ("protobuf", "otlp") for it in wanted):
            self._add(self._exports.finish())
        self._add(self._intake.misspelt.take())

    def noted(self, found: Input, transcript: Transcript) -> None:
        """A transcript has been read to its end."""

    def _in_folder(self, folder: Path, advance: Advance) -> Iterator[Input]:
        paths = list(files_under(folder, lambda error: self._reject(str(error.filename), error)))
        exports = {it.parent for it in paths if export.is_table(it)}
        yield from (Input(it, str(it), "paperclip") for it in sorted(exports))
        for path in (it for it in paths if it.parent not in exports):
            advance(1)
            try:
                if path.stat().st_mtime < self._since:
                    self.too_old += 1
                elif (found := sniff(path, str(path))).kind == "unknown":
                    self.passed_over.append(found)
                elif found.kind != "empty":
                    yield found
            except (OSError, UserError) as error:
                self._reject(str(path), error)

    def _take(self, found: Input, advance: Advance) -> None:
        match found.kind:
            case "events":
                files.read_file(found.path, self._intake, advance, found.name)
            case "transcript":
                self._transcript(found, advance)
            case "protobuf":
                with files.opened(found.path, advance) as stream:
                    body = stream.read(MAX_RECORD)
                self._exported(found.name, *saved.from_protobuf(found.path.name, body))
            case "otlp":
                for line, text in files.texts_of(found.path, advance=advance):
                    self._document(f"{found.name}:{line}", text)
            case "paperclip":
                site = self._settings.paperclip.site
                self._add(export.convert(found.path, site, self._intake.reject_line))
            case "unknown":
                raise Rejected("unknown_type", f"the file starts with {found.seen}. {KNOWN}.")

    def _transcript(self, found: Input, advance: Advance) -> None:
        assert found.format
        transcript = Transcript(self._transcripts, found.format(file_at(found.path)))
        faults, now, broken, shape = 0, time.time(), None, found.format.shape
        read = files.lines_of if found.by_line else files.texts_of

        def fault(line: int, error: Rejected) -> None:
            nonlocal faults
            if (faults := faults + 1) <= FAULTS_SHOWN:
                self._intake.reject(f"{found.name}:{line}", error)

        try:
            for line, text in read(found.path, advance):
                for record in [it] if (it := record_in(text, shape)) else _records_among(text):
                    if broken:  # only as the last is it one that is still being written
                        fault(broken, _NO_OBJECT)
                    broken = None
                    if record is None and _looks_whole(text):
                        fault(line, _NO_OBJECT)
                    elif record is None and not found.format.is_output:
                        broken = line
                    try:
                        if record and (events := transcript.read(record, now)):
                            self._add(events)
                    except Rejected as error:
                        fault(line, error)
        finally:
            self._add(transcript.finish())
        if (more := faults - FAULTS_SHOWN) > 0:
            self._intake.reject_line(f"{found.name}: and {more:,} more such lines", more)
        self.noted(found, transcript)

    def _document(self, origin: str, text: str) -> None:
        try:
            if (document := record_in(text)) is None:
                raise Rejected("invalid_json", "expected an OTLP request as a JSON object")
            if signal := saved.signal_in(document):
                self._exported(origin, signal, saved.from_json(signal, document))
        except (Rejected, Refusal) as error:
            self._reject(origin, error)

    def _exported(self, origin: str, signal: otlp.Signal, request: Any) -> None:
        mapper = self._exports.logs if signal is otlp.LOGS else self._exports.traces
        results = list(mapper(request, time.time()))
        self._add(it for it in results if not isinstance(it, Rejected))
        if causes := Counter(str(it) for it in results if isinstance(it, Rejected)):
            why = f"{counted(causes.total(), 'record')}, such as {next(iter(causes))}"
            self._intake.reject_line(f"{origin}: {why}", causes.total())

    @cached_property
    def _exports(self) -> "Exports":
        from wakewatch.platforms.exports import Exports

        return Exports(self._settings, saved=True)

    def _add(self, events: Iterable[Event]) -> None:
        for event in cast("Iterable[AnyInput]", events):
            if not self._since or event.time.timestamp() >= self._since:
                self._intake.events.add(event)

    def _reject(self, origin: str, error: Exception) -> None:
        self._intake.reject_line(f"{origin}: {getattr(error, 'strerror', None) or error}")


def _copied(path: Path, copy: Path) -> Input:
    is_stdin = path == files.STDIN
    with (
        nullcontext(sys.stdin.buffer) if is_stdin else path.open("rb") as pipe,
        copy.open("wb") as to,
    ):
        shutil.copyfileobj(pipe, to)
    return sniff(copy, "<stdin>" if is_stdin else str(path))


def _looks_whole(line: str | bytes) -> bool:
    """Whether it is neither half-written nor something else that a program printed."""
    return isinstance(line, bytes) and line.startswith(b'{"') and line.endswith((b"}\n", b"}\r\n"))


def _records_among(line: str | bytes) -> list[dict[str, Any] | None]:
    """What a line holds that is not just one record: none, several, or one among stray marks."""
    whole = line if isinstance(line, str) else text_of(line.replace(b"\0", b""), "replace")
    pieces = Splitter(iter([whole]), MAX_RECORD)
    return [record_in(text) for _, text in pieces]
