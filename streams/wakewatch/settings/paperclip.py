"""The `[paperclip]` table."""

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr

from wakewatch.settings.base import DAY, HOUR, MINUTE, Duration, Port, Section


def _web_address(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
        raise ValueError("should be like http://127.0.0.1:3100, with no user or password in it")
    return parts.geturl().rstrip("/").removesuffix("/api")


_WebAddress = Annotated[str, AfterValidator(_web_address)]


class PaperclipSettings(Section):
    """The `[paperclip]` table."""

    database_url: SecretStr | None = None
    """Paperclip's PostgreSQL, as a read-only role. Setting it makes `up` follow Paperclip."""
    companies: list[str] = Field(default_factory=list)
    """The companies to watch, by issue prefix (such as `ACM`) or id. Empty means all."""
    poll_every: Annotated[Duration, Field(ge=0.1, le=MINUTE)] = 2.0
    """The pause between two reads of the database. Keep it well under `rules.settle`."""
    overlap: Annotated[Duration, Field(ge=5, le=HOUR)] = MINUTE
    """How far behind its cursor each read begins, to catch rows that were committed late."""
    look_back: Annotated[Duration, Field(le=6 * DAY)] = HOUR
    """How much history the follower reads on its very first start."""
    commits: bool = True
    """Count new commits in a run's workspace as progress, where the folder is readable."""
    workspaces: dict[str, Path] = Field(default_factory=dict)
    """The folder that an agent commits in, by its name or id, if not the run's workspace."""
    api_url: _WebAddress = "http://127.0.0.1:3100"
    """Paperclip's server."""
    public_url: _WebAddress | None = None
    """Where people open Paperclip, for links to issues. Unset means `api_url`."""
    api_key: SecretStr | None = None
    """A board API key. Paperclip's `local_trusted` mode needs none."""
    hand_off_to: str | None = None
    """The id or email of the user who gets stuck issues. Setting it makes `deliver` act here."""
    dry_run: bool | None = None
    """Only log what would be done in Paperclip. Unset means as `deliver.dry_run`."""
    may_pause: bool = True
    """Pause an agent briefly if it takes an issue back. That cancels its runs on other issues."""
    verify_for: Annotated[Duration, Field(ge=1, le=MINUTE)] = 10.0
    """How long an issue must stay with the person, with no run, for a hand-off to have held."""
    host: str = "127.0.0.1"
    """Where the follower serves `/metrics`, `/healthz` and `/readyz`."""
    port: Port = 9472
    """The port for those."""

    @property
    def site(self) -> str:
        """The start of every link to an issue."""
        return self.public_url or self.api_url
