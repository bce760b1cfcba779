"""Every format, and where its agent keeps it."""

import os
from pathlib import Path

from wakewatch.platforms.transcripts.claude import ClaudeTranscript
from wakewatch.platforms.transcripts.claude_stream import ClaudeStream
from wakewatch.platforms.transcripts.codex import CodexRollout, EarlyCodexRollout
from wakewatch.platforms.transcripts.copilot import CopilotEvents
from wakewatch.platforms.transcripts.gemini import GeminiChat
from wakewatch.platforms.transcripts.openclaw import CronRuns
from wakewatch.platforms.transcripts.pi import PiSession
from wakewatch.platforms.transcripts.reader import Reader, Record

FORMATS: tuple[type[Reader], ...] = (
    ClaudeTranscript,
    ClaudeStream,
    CodexRollout,
    EarlyCodexRollout,
    GeminiChat,
    CopilotEvents,
    PiSession,
    CronRuns,
)
LOOKED_AT = 1000
"""How many of a file's records may come before the first that shows its format."""

_FOLDERS = [
    # The variable that moves the agent's home, that home, and the folder within it.
    ("CLAUDE_CONFIG_DIR", "~/.claude", "projects"),
    ("CLAUDE_CONFIG_DIR", "~/.config/claude", "projects"),
    ("CODEX_HOME", "~/.codex", "sessions"),
    ("CODEX_HOME", "~/.codex", "archived_sessions"),
    ("GEMINI_CLI_HOME", "~", ".gemini/tmp"),
    ("COPILOT_HOME", "~/.copilot", "session-state"),
    ("PI_CODING_AGENT_DIR", "~/.pi/agent", "sessions"),
    ("OPENCLAW_STATE_DIR", "~/.openclaw", "cron/runs"),
]


def format_of(record: Record) -> type[Reader] | None:
    """The format that has such a record."""
    return next((it for it in FORMATS if it.recognises(record)), None)


def followed_folders(follow: bool | list[Path]) -> list[Path]:
    """What the setting `transcripts.follow` names."""
    return [it.expanduser() for it in follow] if isinstance(follow, list) else usual_folders()


def usual_folders() -> list[Path]:
    """Where this user's agents would keep their transcripts, whether or not they do."""
    homes = ((os.environ.get(variable) or home, within) for variable, home, within in _FOLDERS)
    return list(dict.fromkeys(Path(home).expanduser() / within for home, within in homes))
