"""Transcripts for tests: those recorded from real agents, and Claude Code's written as a story."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from wakewatch.cli.reading import Reading
from wakewatch.platforms.digests import digest
from wakewatch.replay.intake import Intake
from wakewatch.replay.ordering import OrderedEvents
from wakewatch.settings import Settings

RECORDED = Path(__file__).parent.parent / "platforms" / "transcripts" / "recorded"
"""`python -m tools.record_transcripts` makes these."""
START = 1_780_000_000.0


def read(*paths, said=None, **settings):
    """The events in those files and folders. Without a list for them, complaints are failures."""
    complaints = [] if said is None else said
    with OrderedEvents() as events:
        tuned = Settings().changed(transcripts=settings)
        Reading(tuned, Intake(events, complaints.append)).read([*map(Path, paths)])
        assert said is not None or complaints == []
        return list(events)


def write(path, records, modified=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(it) + "\n" for it in records))
    if modified:
        os.utime(path, (modified, modified))
    return path


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


class Claude:
    """A session's records. Each reply uses 100 tokens, and each record takes a second."""

    def __init__(self, now=START, cwd="/src/shop", **common):
        self.now, self.records = now, []
        self.common = {"sessionId": str(uuid4()), "cwd": cwd, "parentUuid": None, **common}

    def later(self, seconds):
        self.now += seconds
        return self

    def add(self, kind, **fields):
        stamp = {"uuid": uuid4().hex, "timestamp": iso(self.later(1).now)}
        self.records.append({"type": kind, **self.common, **stamp, **fields})
        return self

    def prompt(self, text="Fix the build", **fields):
        return self.add("user", message={"role": "user", "content": text}, **fields)

    def reply(self, block, reply=None, output=10, **fields):
        usage = {"input_tokens": 5, "cache_read_input_tokens": 85, "output_tokens": output}
        message = {"id": reply or uuid4().hex, "model": "claude-sonnet-4-5", "content": [block]}
        return self.add("assistant", message=message | {"usage": usage}, **fields)

    def say(self, text="Which file did you mean?", **fields):
        return self.reply({"type": "text", "text": text}, **fields)

    def ask(self, tool="Bash", arguments=None, **fields):
        self.call_id = uuid4().hex
        block = {"id": self.call_id, "name": tool, "input": arguments or {"command": "make"}}
        return self.reply({"type": "tool_use", **block}, **fields)

    def answer(self, result="ok", failed=False):
        block = {"tool_use_id": self.call_id, "content": result, "is_error": failed}
        content = [{"type": "tool_result", **block}]
        return self.add("user", message={"content": content}, toolUseResult={"stdout": result})

    def call(self, result="ok", failed=False):
        return self.ask().answer(result, failed)

    def fail(self, error="rate_limit"):
        message = {"model": "<synthetic>", "content": [{"type": "text", "text": "API Error"}]}
        return self.add("assistant", message=message, isApiErrorMessage=True, error=error)

    def save(self, folder, name=None):
        return write(folder / (name or f"{self.common['sessionId']}.jsonl"), self.records)


def headless(now=START, **common):
    return Claude(now, entrypoint="sdk-cli", **common)


def stream(kind, **fields):
    return {"type": kind, "session_id": "s", "uuid": digest(fields), **fields}


def rollout(*payloads):
    kinds = {"session_meta": "session_meta", "function_call": "response_item"}
    kinds["function_call_output"] = "response_item"
    return [
        {"timestamp": iso(START + at), "type": kinds.get(it["type"], "event_msg"), "payload": it}
        for at, it in enumerate(payloads)
    ]
