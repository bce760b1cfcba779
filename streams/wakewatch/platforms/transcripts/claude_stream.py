"""What `claude -p` prints with `--output-format stream-json` or `json`."""

import re
from contextlib import suppress
from datetime import datetime
from math import inf

from wakewatch.platforms import steps
from wakewatch.platforms.digests import digest, output_digest
from wakewatch.platforms.sessions import INSTANT, OUT_OF_TURNS, Ending, name
from wakewatch.platforms.steps import Spend, Step
from wakewatch.platforms.transcripts.claude import ClaudeTranscript, spend_of
from wakewatch.platforms.transcripts.reader import (
    CANCELLED,
    File,
    Record,
    Thread,
    counts,
    end_of,
    failed,
    keyword,
    said,
    seconds,
)
from wakewatch.settings.base import DAY

_KINDS = ("system", "assistant", "user", "result", "stream_event", "rate_limit_event")
_TOKENS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_PLANNED = {
    "error_max_turns": OUT_OF_TURNS,
    "error_max_budget_usd": Ending("cancelled", "max_budget", "It reached its budget."),
}
_STAMP = re.compile(r"(20\d\d)-?(\d\d)-?(\d\d)[T_-](\d\d)[-:]?(\d\d)[-:]?(\d\d)")
_FILES_CHANGED = re.compile(r"^\*{0,2}FILES_MODIFIED\w{0,20}:[* ]{0,4}(\d{1,9})", re.MULTILINE)


class ClaudeStream(ClaudeTranscript):
    """A run lasts from an `init` to a `result`, which alone has the true usage.

    Older versions date few records or none. Their steps are held, a second apart, until a dated
    record, or else the file's own time, says when that was. A copy has lost its time, but not its
    name.
    """

    is_output = True
    shape = dict

    def __init__(self, file: File) -> None:
        super().__init__(file)
        above = (it for it in file.path.parents if not re.match(r"\.|logs?$", it.name))
        self.unattended, self.folder = True, str(next(above, ""))
        self._now = self._known = 0.0
        """The reader's clock, and the last time that was right."""
        self._is_dated = False
        self._dated: list[Step] = []
        self._began: tuple[int, float] | None = None
        """Where the open run starts among the held steps, and on the clock."""
        self._replies: dict[str, Spend] = {}
        """The open run's, which count only if no result comes."""
        self._streaming = ""
        self._totals: dict[str, Spend] = {}
        self._error: object = None

    @staticmethod
    def recognises(record: Record) -> bool:
        """See `Reader`."""
        return keyword(str(record.get("type"))) in _KINDS and "session_id" in record

    def read(self, record: Record) -> None:
        """See `Reader`."""
        match keyword(record.get("type")), keyword(record.get("subtype")):
            case "stream_event", _:
                self._partial(record["event"])
            case "system", "init":
                if self._began:
                    self._cut_short()
                self._begin(record, record.get("uuid") or str(self._now))
            case "system", "task_notification":
                if helper := self._spawned.pop(record.get("tool_use_id", ""), None):
                    went_well = record.get("status") == "completed"
                    helper.end(record["uuid"], self._now, said(None) if went_well else CANCELLED)
            case "assistant" | "user" as kind, _:
                self._error = record.get("error")
                record["uuid"] = record.get("uuid") or digest(record)  # early versions gave none
                read = self._assistant if kind == "assistant" else self._user
                read(self._thread_of(record), record, self._tick(record))
            case "result", _:
                self._result_record(record)

    def drain(self) -> list[Step]:
        """See `Reader`."""
        dated, self._dated = self._dated, []
        return dated + super().drain() if self._is_dated else dated

    def rest(self) -> None:
        """Only a result ends a run."""

    def finish(self) -> None:
        """Output with no result is from a process that was killed, as loops do on a timeout."""
        self._cut_short()
        named = _time_in(self.file.path.name) + self._now
        early = 0.0 if self._known else self.file.modified - named
        # Up to a day may be only the time zone of its name.
        is_copy = early > DAY or (early > 0 and self.file.is_one_of_a_batch())
        self._set_clock(named if is_copy else self.file.modified)

    def _begin(self, record: Record, key: str) -> None:
        self._dated = self.drain()
        self.session, self.folder = record["session_id"], record.get("cwd") or self.folder
        self._is_dated, self._error, self._now = False, None, self._now + 1
        self._began = (len(self._taken), self._now)
        self.thread().prompt(key, self._now)

    def _thread_of(self, record: Record) -> Thread:
        if call := record.get("parent_tool_use_id"):
            return self._spawned.setdefault(call, self.thread(call, call))
        if not self._began:
            self._begin(record, record["uuid"])
        return self.thread()

    def _tick(self, record: Record) -> float:
        if time := record.get("timestamp"):
            self._set_clock(at := seconds(time))
            self._now = self._known = max(at, self._now)
        else:
            self._now += INSTANT if self._is_dated else 1
        return self._now

    def _set_clock(self, now: float) -> None:
        if not self._is_dated:
            for step in self._taken:
                step.at = max(self._known, step.at + now - self._now)
            self._is_dated, self._now = True, max(now, self._known)

    def _note_usage(self, thread: Thread, reply: str, at: float, message: Record) -> None:
        self._replies.setdefault(reply, spend_of(message.get("usage"), message.get("model")))

    def _partial(self, event: Record) -> None:
        """A whole message has a placeholder for its output tokens, and these have the count."""
        if event.get("type") == "message_start":
            self._streaming = event["message"]["id"]
            self._note_usage(self.thread(), self._streaming, self._now, event["message"])
        elif event.get("type") == "message_delta" and (was := self._replies.get(self._streaming)):
            [output] = counts(event["usage"], "output_tokens")
            self._replies[self._streaming] = was.plus(Spend(output=output - was.output))

    def _result_record(self, record: Record) -> None:
        key, thread = record.get("uuid") or record["session_id"], self.thread()
        if not self._began:
            self._lone_result(record, key)
        self._now += 2 * INSTANT
        if self._began and not self._is_dated:
            first, began = self._began
            pace = max(float(record.get("duration_ms") or 0) / 1000, INSTANT) / (self._now - began)
            for step in self._taken[first:]:
                step.at = began + (step.at - began) * pace
            self._now = began + (self._now - began) * pace
        for model, spend in self._spent(record).items():
            thread.spend(f"{key} {model}", self._now, spend)
        thread.end(key, self._now, self._ending(record))
        self._began, self._replies = None, {}

    def _lone_result(self, record: Record, key: str) -> None:
        """Of its calls it shows only those that were denied, so a new answer after calls that
        all went through is taken for progress, unless a loop's status block knows better.

        Loops save it beside the stream: these keys let it count once."""
        self.is_summary = not self._totals
        self._begin(record, end_of(key))
        thread, at, answer = self.thread(), self._now + INSTANT, str(record.get("result") or "")
        for denial in (denials := record.get("permission_denials") or ()):
            thread.call(denial["tool_use_id"], denial["tool_name"], denial.get("tool_input"))
            thread.result(denial["tool_use_id"], at, "denied", True)
            thread.take(steps.Answered(end_of(key), at, "", denied=True))
        has_worked = int(record.get("num_turns") or 0) > 1 and not denials
        changed = _FILES_CHANGED.search(answer)
        if not record.get("is_error") and (int(changed[1]) if changed else has_worked):
            thread.take(steps.Delivered(end_of(key), at, "answer", output_digest(answer)))

    def _spent(self, record: Record) -> dict[str, Spend]:
        """`usage` leaves out subagents, and `modelUsage` is a running total for its process."""
        own = spend_of(record.get("usage"), None)
        before, self._totals = self._totals, _by_model(record.get("modelUsage"))
        if "model_usage_since_last_result" in record:
            return _by_model(record["model_usage_since_last_result"])
        if not self._totals:
            cost = float(record.get("total_cost_usd") or 0)
            return {"": Spend(*own.counts, cost_usd=cost or None)}
        so_far = sum(it.tokens for it in before.values()) + own.tokens
        if sum(it.tokens for it in self._totals.values()) < so_far:
            return self._totals
        return {key: it.plus(before.get(key, Spend()), -1) for key, it in self._totals.items()}

    def _ending(self, record: Record) -> Ending:
        kind = keyword(record.get("subtype", "success"))
        if kind in _PLANNED:
            return _PLANNED[kind]
        if kind == "success" and not record.get("is_error"):
            return said(record.get("result"))
        error = record.get("result") or "; ".join(map(str, record.get("errors") or ()))
        code = self._error or (None if kind == "success" else kind)
        return failed(error, record.get("api_error_status"), code)

    def _cut_short(self) -> None:
        if self._began:
            for reply, spend in self._replies.items():
                self.thread().spend(reply, self._now, spend)
            ending = failed(None, code=self._error) if self._error else CANCELLED
            self.thread().end(self.thread().turn, self._now, ending)
        self._began, self._replies = None, {}
        self._stop_helpers(self._now)


def _time_in(file_name: str) -> float:
    """Loops name a lap's output after its start, in local time."""
    with suppress(ValueError):
        stamp = "".join(next(iter(_STAMP.findall(file_name)), ""))
        return datetime.strptime(stamp, "%Y%m%d%H%M%S").astimezone().timestamp()
    return inf


def _by_model(usage: Record | None) -> dict[str, Spend]:
    spent = {}
    for model, used in (usage or {}).items():
        given, output, read, written = counts(used, *_TOKENS)
        cost = float(used.get("costUSD") or 0) or None
        spent[model] = Spend(given, output, read, written, name(model), cost_usd=cost)
    return spent
