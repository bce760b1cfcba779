"""What `scan` finds, and its report."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Group, RenderableType

from wakewatch.cli import event_files
from wakewatch.cli.reading import KNOWN, Reading
from wakewatch.cli.sniffing import Input
from wakewatch.platforms.transcripts.events import Transcript
from wakewatch.platforms.transcripts.formats import usual_folders
from wakewatch.replay.findings import Findings
from wakewatch.replay.intake import Intake
from wakewatch.replay.judging import review
from wakewatch.replay.layout import Entry, paragraph, subject
from wakewatch.replay.report import SHOWN, report
from wakewatch.replay.waiting import AWAY, Waiting, Waits
from wakewatch.runtime.telemetry import stand_in
from wakewatch.serving.files import suffix_of
from wakewatch.serving.terminal import counted, printable, stamp
from wakewatch.settings import Settings, UserError
from wakewatch.settings.base import spell_duration

_INDENT = 18


class Scan(Reading):
    """A reading that keeps count of the sessions, and of where each issue's are."""

    def __init__(self, settings: Settings, intake: Intake, since: float) -> None:
        super().__init__(settings, intake, since)
        self._sessions: defaultdict[str, set[int]] = defaultdict(set)
        self._scripted: Counter[str] = Counter()
        self._left_open = 0
        self._files: dict[str, Path] = {}

    def look(self, paths: list[Path]) -> None:
        """Read those, or else the usual folders. Raises `UserError` if they show no work."""
        folders = paths or usual_folders()
        inputs = self.find(paths or [it for it in folders if it.is_dir()])
        self.take(inputs)
        if self._intake.events:
            return
        if self._since and (inputs or self.too_old):
            since = stamp(datetime.fromtimestamp(self._since, UTC))
            raise UserError(f"no transcript shows work since {since} UTC; try an earlier --since")
        found = "no work in the transcripts" if inputs else "no transcripts"
        raise UserError(
            f"found {found}, so there is nothing to judge. Looked in "
            f"{', '.join(map(_spelt, folders))}. {_described(self.passed_over)}"
            f"Name a folder with `wakewatch scan PATH`, or try `wakewatch demo`. {KNOWN}."
        )

    def noted(self, found: Input, transcript: Transcript) -> None:
        """See `Reading`."""
        lap, reader = transcript.lap, transcript.reader
        if not lap or reader.helper or lap.last < self._since:
            return
        session, known = lap.tracker.session, self._sessions[reader.label]
        self._files[session.issue_id] = found.path
        if hash(session.id) not in known:
            known.add(hash(session.id))
            self._scripted[reader.label] += session.unattended
            self._left_open += bool(lap.tracker.attended and lap.tracker.run)

    def report(self, now: float, whole: bool) -> Group:
        """Judge what was read, with the clock run on to now."""
        events, waiting = self._intake.events, Waiting()
        tracked = event_files.tracked(waiting.watch(events.read(stand_in)), len(events), "Judging")
        [findings] = review(tracked, self._settings, until=now, reject=self._intake.reject)
        findings.forget_states()  # a session that has ended says nothing of it, and "waits" on
        for problem in findings.problems:
            if path := self._files.get(problem.latest.issue_id or ""):
                problem.latest.url = problem.latest.url or _spelt(path)
        return Group(
            *self._read_from(),
            report(findings, limit=None if whole else SHOWN, unseen=self._blind_spots()),
            *_waits(waiting),
            *_next_steps(findings),
        )

    def _read_from(self) -> Iterator[RenderableType]:
        for label, sessions in sorted(self._sessions.items(), key=lambda it: -len(it[1])):
            scripted = self._scripted[label]
            how = f", {scripted:,} of them unattended" if scripted else ""
            yield Entry(label, counted(len(sessions), "session") + how, indent=_INDENT)
        if self._sessions:
            yield ""

    def _blind_spots(self) -> list[str]:
        spots = [_described([it for it in self.passed_over if suffix_of(it.path) == ".jsonl"])]
        if self._left_open:
            spots.append(
                f"{counted(self._left_open, 'session')} stopped in the middle of a turn, with a "
                "person perhaps there. A hang would look the same, and is not counted."
            )
        if rejected := self._intake.rejected:
            spots.append(f"{counted(rejected, 'record')} could not be read, as listed above.")
        return [it for it in spots if it]


def _described(unknown: list[Input]) -> str:
    if not unknown:
        return ""
    first = f"{_spelt(unknown[0].path)} starts with {printable(unknown[0].seen)}"
    return f"Passed over {counted(len(unknown), 'file')} of no known format: {first}. "


def _waits(waiting: Waiting) -> Iterator[RenderableType]:
    kinds = {
        "for the next prompt": waiting.for_a_prompt,
        f"for the next prompt, each over {spell_duration(AWAY)}": waiting.while_away,
        "within a turn, on a permission, a question or a silent tool": waiting.mid_turn,
    }
    if lines := [_wait(waits, what) for what, waits in kinds.items() if waits.count]:
        yield Entry("Waiting for you", *lines, indent=_INDENT)


def _wait(waits: Waits, what: str) -> str:
    longest = f"the longest {spell_duration(waits.longest)}" if waits.count > 1 else ""
    details = ", ".join(filter(None, [counted(waits.count, "time"), longest]))
    return f"{spell_duration(waits.total)} {what} ({details})"


def _next_steps(findings: Findings) -> Iterator[RenderableType]:
    yield ""
    if worst := next((it for it in findings.problems if it.latest.issue_id), None):
        name = shlex.quote(subject(worst, findings))
        yield paragraph((f"Add --explain {name} for an issue's timeline.", "dim"))
    tip = "To be told as it happens, set transcripts.follow = true and run `wakewatch up`."
    yield paragraph((tip, "dim"))


def _spelt(path: Path) -> str:
    home = Path.home()
    return printable(f"~/{path.relative_to(home)}" if path.is_relative_to(home) else path)
