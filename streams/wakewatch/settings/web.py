"""Where the board listens, who may use it, and when it calls its data stale."""

from pathlib import Path

from pydantic import Field, SecretStr, field_validator

from wakewatch.settings.base import MINUTE, Duration, Port, Section


class WebSettings(Section):
    """The `[web]` table."""

    host: str = "127.0.0.1"
    """The address that the board listens on. Any but loopback needs `token` or `token_file`."""
    port: Port = 8470
    """The port of the board, its API and its metrics."""
    url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    """Where terminal commands find the board. Unset means `host` and `port`."""
    token: SecretStr | None = None
    """Needed for changes, and for any access off loopback. Unset, the board makes one up."""
    token_file: Path | None = None
    """A file that holds the token. Unset means `wakewatch/board-token` in the state folder."""
    stale_after: Duration = Field(default=MINUTE, gt=0)
    """The data is stale when the worker has been silent, or is behind, for this long."""

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        text = token.get_secret_value().strip() if token else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("a token is one line of ASCII characters")
        return SecretStr(text) if text else None

    @property
    def address(self) -> str:
        """The board's URL, with no slash at its end."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        own = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        return (self.url or own).rstrip("/")
