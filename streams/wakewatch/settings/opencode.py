"""The `[opencode]` table."""

import re
from typing import Annotated

from pydantic import Field, SecretStr, field_validator

from wakewatch.settings.base import HOUR, Duration, Port, Regex, Section
from wakewatch_schemas.events import DEFAULT_FLEET
from wakewatch_schemas.fields import Id


class OpenCodeSettings(Section):
    """The `[opencode]` table."""

    url: str | None = None
    """The OpenCode server, such as `http://127.0.0.1:4096`. Once set, `wakewatch up` follows it."""
    username: str = "opencode"
    """The server's `OPENCODE_SERVER_USERNAME`."""
    password: SecretStr | None = None
    """The server's `OPENCODE_SERVER_PASSWORD`."""
    directories: list[str] = Field(default_factory=list)
    """The projects to follow, as paths on the server. None means the one that it was started in."""
    fleet: Id = DEFAULT_FLEET
    """The fleet that its sessions belong to."""
    issue_attribute: str = "wakewatch.issue"
    """The key in a session's metadata that names the issue. The session is the fallback."""
    issue_pattern: Annotated[str, Regex] | None = None
    """Failing that, a regular expression whose first group, or match, in the title names it."""
    unattended: bool = False
    """Scripts send the prompts, so a prompt is no fresh start and nobody sees a failed turn."""
    always_on: bool = True
    """Raise `source_silent` when the server cannot be read. Switch off if a person may close it."""
    messages: bool = True
    """Publish the agent's last three messages with each finished run, for triage."""
    dry_run: bool | None = None
    """Wins over `deliver.dry_run`, for nudges and aborts."""
    poll_every: Duration = Field(default=5.0, gt=0)
    """The time between two looks at the server."""
    lookback: Duration = HOUR
    """How much of the past is read at the first start."""
    host: str = "127.0.0.1"
    """The address of the follower's metrics and probes."""
    port: Port = 9473
    """Their port."""

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"(?i)https?://[^\s@/]+(/\S*)?", url.strip()):
            raise ValueError("write it like http://127.0.0.1:4096, with no password in it")
        return url and url.strip().rstrip("/")
