"""Codex's rollouts: `~/.codex/sessions/YYYY/MM/DD/rollout-*.jsonl`. A subagent has its own."""

from wakewatch.platforms import steps
from wakewatch.platforms.codex.tools import AGENT, outcome_of
from wakewatch.platforms.otel.records import structured
from wakewatch.platforms.sessions import Ending, name
from wakewatch.platforms.steps import Spend
from wakewatch.platforms.transcripts.reader import (
    CANCELLED,
    File,
    Reader,
    Record,
    counts,
    failed,
    keyword,
    said,
    seconds,
    shown_in,
    text_in,
)
from wakewatch_schemas.events import WakeSource

_TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")
_NO_PROMPTS = ("<environment_context>", "<user_instructions>")
_CODES = {"usage_limit_exceeded": "rate_limit", "unauthorized": "authentication_failed"}


class CodexRollout(Reader):
    """Turns are explicit, except in versions from before 2026."""

    agent = AGENT
    label = "Codex"

    def __init__(self, file: File) -> None:
        super().__init__(file)
        self._id: str | None = None
        self._source: WakeSource = "human"
        self._is_fork = self._is_inherited = self._has_turns = False
        self._model: str | None = None
        self._provider: str | None = None
        self._total = Spend()
        self._failure: Ending | None = None

    @staticmethod
    def recognises(record: Record) -> bool:
        """See `Reader`."""
        kinds = ("session_meta", "response_item", "event_msg", "turn_context")
        return record.get("type") in kinds and "payload" in record

    def read(self, record: Record) -> None:
        """See `Reader`."""
        match keyword(record.get("type")):
            case "event_msg":
                self._event(record["payload"], record["timestamp"])
            case "response_item" if not self._is_inherited:
                self._item(record["payload"], record["timestamp"])
            case "turn_context":
                self._model = name(record["payload"].get("model"))
            case "session_meta" if self._id is None:
                self._meta(record["payload"])

    def _meta(self, meta: Record) -> None:
        self._id = self.session = meta["id"]
        self._is_fork = bool(meta.get("forked_from_id"))
        self._provider, self.folder = name(meta.get("model_provider")), meta.get("cwd")
        self.unattended = meta.get("source") == "exec" or meta.get("originator") == "codex_exec"
        match meta.get("source"):
            case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
                self.spawned_by = parent
            case {"subagent": _} | {"internal": _}:  # Codex's own, to review or to remember
                self._source = "timer"
        for above in (self.spawned_by, meta.get("session_id")):
            if above and above != self._id:
                self.session, self.helper = above, self._id

    def _event(self, event: Record, time: object) -> None:
        kind, thread = keyword(event.get("type")), self.thread()
        if kind == "task_started":
            # A fork starts with its parent's turns, dated anew. Ids are UUIDs that sort by time.
            turn = event.get("turn_id")
            self._is_inherited = bool(self._is_fork and turn and turn < self._id)
        if kind == "token_count":
            self._tokens(event.get("info") or {}, time)
        if self._is_inherited:
            return
        match kind:
            case "task_started" | "user_message" if kind == "task_started" or not self._has_turns:
                self._has_turns, self._failure = kind == "task_started", None
                thread.prompt(event.get("turn_id") or str(time), seconds(time), self._source)
            case "agent_message" if not self._has_turns:
                thread.may_end(str(time), seconds(time), said(event.get("message")))
            case "error":
                self._failure = _failure(event)
                thread.may_end(thread.turn, seconds(time), self._failure)
            case "task_complete":
                answer, error = event.get("last_agent_message"), event.get("error")
                ending = _failure(error) if error else None if answer else self._failure
                thread.end(thread.turn, seconds(time), ending or said(answer))
            case "turn_aborted":
                thread.end(thread.turn, seconds(time), CANCELLED)

    def _tokens(self, info: Record, time: object) -> None:
        """A count is often written twice, and that of an interrupted request not at all."""
        if not info.get("total_token_usage"):
            return
        before, total = self._total, self._spend(info["total_token_usage"])
        self._total, thread = total, self.thread()
        if total.tokens < before.tokens or (self._is_fork and not before.tokens):
            spend = self._spend(info["last_token_usage"])
        else:
            spend = total.plus(before, -1)
        if total.counts != before.counts and not self._is_inherited:
            thread.spend(f"{thread.turn} {total.tokens}", seconds(time), spend)

    def _spend(self, usage: Record) -> Spend:
        given, output, read, written = counts(usage, *_TOKENS)
        return Spend.with_cache_inside(given, output, read, written, self._model, self._provider)

    def _item(self, item: Record, time: object) -> None:
        thread = self.thread()
        match keyword(item.get("type")):
            case "function_call" | "custom_tool_call" | "local_shell_call":
                thread.work(item["call_id"], seconds(time))
                given = structured(item.get("arguments")) or item.get("input") or item.get("action")
                thread.call(item["call_id"], item.get("name", "shell"), given)
            case "function_call_output" | "custom_tool_call_output":
                outcome = outcome_of(shown_in(item.get("output", "")))
                thread.result(item["call_id"], seconds(time), *outcome)
            case "web_search_call" if thread.is_open:
                thread.take(steps.Alive(str(time), seconds(time), active=True))


class EarlyCodexRollout(CodexRollout):
    """Until September 2025: a heading, then the model's items, with no times and no usage."""

    _now = 0.0

    @staticmethod
    def recognises(record: Record) -> bool:
        """See `Reader`."""
        return {"id", "timestamp", "instructions"} <= record.keys()

    def read(self, record: Record) -> None:
        """The items are dated a tenth of a second apart, which is too short to count as a wait."""
        self._now += 0.1
        thread, key = self.thread(), f"{self._id} {self._now}"
        if self.recognises(record):
            self._meta(record)
            self._now = seconds(record["timestamp"])
        elif (role := record.get("role")) == "assistant":
            thread.may_end(key, self._now, text_in(record["content"]))
        elif role != "user":
            self._item(record, self._now)
        elif not text_in(record["content"]).startswith(_NO_PROMPTS):
            thread.prompt(key, self._now)


def _failure(error: Record) -> Ending:
    kind, status = error.get("codex_error_info"), None
    if isinstance(kind, dict) and kind:
        kind, details = next(iter(kind.items()))
        status = (details or {}).get("http_status_code")
    return failed(error.get("message"), status, _CODES.get(str(kind), kind))
