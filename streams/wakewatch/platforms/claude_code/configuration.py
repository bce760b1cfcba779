"""The lines of Claude Code's `settings.json` that point it at wakewatch."""

from typing import Any

from wakewatch.platforms.claude_code.notes import HOOKS_PATH, LABELS

DEFAULT_URL = "http://127.0.0.1:4318"
EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PermissionRequest",
    "Notification",
    "Stop",
    "StopFailure",
    "SessionEnd",
)


def with_command(url: str, command: str) -> dict[str, Any]:
    """Hooks that run the hook command, and log events for what is spent."""
    handler = {"type": "command", "command": command, "timeout": 5}
    hooks = {event: [{"hooks": [handler]}] for event in EVENTS}
    return {"env": {"WAKEWATCH_URL": url, **_telemetry(url)}, "hooks": hooks}


def over_http(url: str) -> dict[str, Any]:
    """The same, for a machine where nothing is installed. `SessionStart` cannot use HTTP."""
    headers = {f"Wakewatch-{label.title()}": f"${variable}" for label, variable in LABELS.items()}
    handler = {
        "type": "http",
        "url": url + HOOKS_PATH,
        "timeout": 2,
        "headers": headers | {"Authorization": "Bearer $WAKEWATCH_TOKEN"},
        "allowedEnvVars": [*LABELS.values(), "WAKEWATCH_TOKEN"],
    }
    hooks = {event: [{"hooks": [handler]}] for event in EVENTS if event != "SessionStart"}
    return {"env": _telemetry(url), "hooks": hooks}


def _telemetry(url: str) -> dict[str, str]:
    return {
        "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
        "OTEL_LOGS_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": f"{url}/v1/logs",
    }
