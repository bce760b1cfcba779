"""pi's sessions: `~/.pi/agent/sessions/FOLDER/*.jsonl`."""

import re

from wakewatch.platforms.sessions import name
from wakewatch.platforms.steps import Spend
from wakewatch.platforms.transcripts.reader import (
    CANCELLED,
    Reader,
    Record,
    counts,
    failed,
    keyword,
    seconds,
    shown_in,
    text_in,
)

_STATUS = re.compile(r"[45]\d\d\b")
_SCHEDULED = re.compile(r"\A\[cron:|^Read HEARTBEAT\.md ", re.MULTILINE)
"""OpenClaw keeps its sessions in this format, and writes a schedule's prompt as the user's."""


class PiSession(Reader):
    """Each reply says why it stopped. One that failed may be tried again, in the same turn."""

    agent = "pi"
    label = "pi"

    @staticmethod
    def recognises(record: Record) -> bool:
        """See `Reader`."""
        return record.get("type") == "session" and {"id", "cwd", "timestamp"} <= record.keys()

    def read(self, record: Record) -> None:
        """See `Reader`."""
        if (kind := keyword(record.get("type"))) == "session":
            self.session, self.folder = record["id"], record.get("cwd")
        if kind != "message":
            return
        message, at, thread = record["message"], seconds(record["timestamp"]), self.thread()
        key = record.get("id") or f"{message['role']} {at}"
        match keyword(message["role"]):
            case "user":
                self.note_prompt(text := text_in(message["content"]))
                thread.prompt(key, at, "timer" if _SCHEDULED.search(text) else "human")
            case "assistant":
                self._reply(message, key, at)
            case "toolresult":
                call, shown = message["toolCallId"], shown_in(message.get("content"))
                thread.result(call, at, shown, bool(message.get("isError")), f"{key} {call}")

    def _reply(self, message: Record, key: str, at: float) -> None:
        thread, usage = self.thread(), message.get("usage") or {}
        thread.work(key, at)
        given, output, read, written = counts(usage, "input", "output", "cacheRead", "cacheWrite")
        whose = (name(message.get("model")), name(message.get("provider")))
        cost = float((usage.get("cost") or {}).get("total") or 0) or None
        thread.spend(key, at, Spend(given, output, read, written, *whose, cost))
        for block in message["content"]:
            if block["type"] == "toolCall":
                thread.call(block["id"], block.get("name"), block.get("arguments"))
        match keyword(message.get("stopReason")):
            case "stop" | "length":
                thread.may_end(key, at, text_in(message["content"]))
            case "aborted":
                thread.may_end(key, at, CANCELLED)
            case "error":
                status = _STATUS.match(error := message.get("errorMessage") or "")
                thread.may_end(key, at, failed(error, status and status[0]))
