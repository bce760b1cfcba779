"""What every format's reader shares. A reader turns one file's records into steps, with no I/O."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import PurePath
from typing import Any, ClassVar
from unicodedata import normalize

from wakewatch.platforms import steps
from wakewatch.platforms.digests import clipped, digest
from wakewatch.platforms.sessions import Ending, Recent, error_code, name
from wakewatch.platforms.steps import Spend, Step, call_of
from wakewatch_schemas import Message
from wakewatch_schemas.events import WakeSource
from wakewatch_schemas.fields import read_time

MAX_OPEN_CALLS = 1000

Record = dict[str, Any]
CANCELLED = Ending("cancelled")


@dataclass(frozen=True)
class File:
    """What a reader may know of its file, besides the records."""

    path: PurePath
    modified: float
    beside: Callable[[PurePath], Any] = lambda _: None
    """The JSON in another file, or None."""
    is_one_of_a_batch: Callable[[], bool] = lambda: False
    """Whether several in its folder were written at that same moment, as copies are."""


class Thread:
    """The talk between the model and whoever prompts it: the session's own, or a subagent's.

    Few formats mark the end of a turn. A reply that asks for no tool `may_end` it, and does so
    if a prompt or the end of the file comes next.
    """

    def __init__(self, taken: list[Step], helper: str | None, by: str | None) -> None:
        self.helper = helper
        self._by = by
        self.is_open = False
        self.turn = ""
        self.last = 0.0
        self._taken = taken
        self._ending: tuple[str, float, Ending | str] | None = None
        self._calls: Recent[tuple[str, object]] = Recent(MAX_OPEN_CALLS)

    def take(self, step: Step) -> None:
        """Add a step of this thread's."""
        step.helper, self.last = self.helper, step.at
        self._taken.append(step)

    def prompt(self, key: str, at: float, source: WakeSource = "human") -> None:
        """A turn begins."""
        self.settle()
        self.is_open, self.turn = True, name(key) or str(at)
        self.take(steps.Prompted(self.turn, at, source, by=self._by))

    def work(self, key: str, at: float, source: WakeSource = "system") -> None:
        """The turn is not over after all. If none is open, its prompt was not seen."""
        self._ending = None
        if not self.is_open:
            self.prompt(key, at, source)

    def spend(self, key: str, at: float, spend: Spend) -> None:
        """The model has answered."""
        self.take(steps.Spent(key, at, spend))

    def call(self, call_id: str, tool: object, arguments: object) -> None:
        """The model asks for a tool."""
        self._calls.keep(call_id, (name(tool) or "tool", arguments))

    def awaits(self, call_id: str) -> bool:
        """Whether it has asked for that call, and has no answer yet."""
        return call_id in self._calls

    def result(self, call_id: str, at: float, result: object, failed: bool, key: str = "") -> None:
        """The tool answers. `key` is for formats whose call ids may repeat."""
        tool, arguments = self._calls.pop(call_id, ("tool", None))
        self.take(steps.Called(key or call_id, at, call_of(tool, arguments, result, failed)))

    def may_end(self, key: str, at: float, ending: Ending | str) -> None:
        """The turn has ended so, or well with those words, unless more work follows."""
        if self.is_open:
            self._ending = (key, at, ending)

    def end(self, key: str, at: float, ending: Ending) -> None:
        """The turn is over."""
        self.may_end(key, at, ending)
        self.settle()

    def settle(self) -> None:
        """No more work has followed."""
        if self._ending:
            (key, at, ending), self._ending, self.is_open = self._ending, None, False
            self.take(
                steps.Ended(end_of(key), at, said(ending) if isinstance(ending, str) else ending)
            )

    def stop(self) -> None:
        """Nothing more will come, whether or not the turn had ended."""
        self.settle()
        self.end(self.turn, self.last, CANCELLED)


class Reader:
    """Give it each record. Its attributes say what it has learnt of the session so far."""

    agent: ClassVar[str]
    label: ClassVar[str]
    """What people call the agent."""
    is_output: ClassVar[bool] = False
    """The file is what a program printed: other lines are mixed in, and times are inferred."""
    recurs: ClassVar[bool] = False
    """Its session is a job on a schedule, and is not over however long the file is quiet."""
    shape: ClassVar[Any] = dict
    """A `TypedDict` of the only fields that are read, if parsing the others would take long."""

    def __init__(self, file: File) -> None:
        self.file = file
        self.session = file.path.stem
        self.agent_name = self.agent
        self.folder: str | None = None
        self.title: str | None = None
        self.unattended: bool | None = None
        """None if the file does not say."""
        self.helper: str | None = None
        """Set if the whole file is a subagent's, of `session`."""
        self.is_summary = False
        """It may only sum up what another file shows in full."""
        self.spawned_by: str | None = None
        """The subagent, or the session, that has started that one."""
        self.prompt: str | None = None
        """A hash of the latest prompt, if the format shows it."""
        self._taken: list[Step] = []
        self._threads: dict[str | None, Thread] = {}

    @staticmethod
    def recognises(record: Record) -> bool:
        """Whether only this format has such a record."""
        raise NotImplementedError

    def read(self, record: Record) -> None:
        """Take in a record. One of another shape may raise any of `MISSHAPEN`."""
        raise NotImplementedError

    def drain(self) -> list[Step]:
        """The steps that have become known since the last time."""
        taken = self._taken.copy()
        self._taken.clear()
        return taken

    def rest(self) -> None:
        """The file has stopped growing, for now."""
        for thread in self._threads.values():
            thread.settle()

    def finish(self) -> None:
        """The file has stopped for good. A hang shows in the session's own turn, which stays."""
        self.rest()
        for thread in self._threads.values():
            if thread.helper:
                thread.stop()

    def thread(self, helper: str | None = None, call: str = "") -> Thread:
        """That subagent's thread, or the file's own. `call` is the one that started it."""
        helper = helper or self.helper
        if helper not in self._threads:
            by = next((it.helper for it in self._threads.values() if it.awaits(call)), None)
            self._threads[helper] = Thread(self._taken, helper, by)
        return self._threads[helper]

    def note_prompt(self, text: object) -> None:
        """A script is known by its prompt, which is the same each time."""
        self.prompt = digest(text)


MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


@lru_cache(256)
def keyword(value: str | None) -> str:
    """A record's kind, in lower case and without what an editor may have put around it."""
    return normalize("NFKC", str(value)).strip(" .").lower()


def end_of(key: str) -> str:
    """The key of an ending, apart from that of any other step of its record."""
    return f"end {key}"


def seconds(time: object) -> float:
    """Epoch seconds."""
    if isinstance(time, str) and time.endswith("Z") and time[10:11] == "T":
        return datetime.fromisoformat(time).timestamp()  # as agents write it, and thrice as quick
    return read_time(time).timestamp()


def counts(usage: Record, *keys: str) -> list[int]:
    """Those counts of tokens. One that is absent is 0."""
    return [int(usage.get(key) or 0) for key in keys]


def text_in(content: object) -> str:
    """The prose of a message, whose content is text or a list of blocks."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    return "\n".join([it["text"] for it in content if isinstance(it, dict) and "text" in it])


def shown_in(content: object) -> object:
    """A tool's result as text, unless that would leave out a part of it, such as an image."""
    is_prose = isinstance(content, list) and all("text" in block for block in content)
    return text_in(content) if is_prose else content


def said(text: object) -> Ending:
    """The turn went well, and those were the last words."""
    words = clipped(text)
    return Ending("succeeded", messages=(Message(role="assistant", text=words),) if words else ())


def failed(error: object, status: object = None, code: object = None) -> Ending:
    """The turn failed, with that HTTP status, or else with the source's own code."""
    return Ending("failed", error_code(status) or name(code) or "error", clipped(error, 1000))
