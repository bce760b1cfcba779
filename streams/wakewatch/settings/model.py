"""The `[model]` table."""

from pydantic import Field, SecretStr, field_validator

from wakewatch.settings.base import HOUR, Duration, Port, Section


class ModelSettings(Section):
    """The `[model]` table."""

    base_url: str | None = None
    """An OpenAI-compatible endpoint, such as `http://127.0.0.1:8080/v1`. Unset means no model."""
    name: str = ""
    """The model to ask for."""
    api_key: SecretStr | None = None
    """Sent as a bearer token."""
    timeout: Duration = 60.0
    """How long to wait for one answer."""
    calls_per_hour: int = Field(default=60, ge=0)
    """The most calls that triage makes in any hour. Sessions beyond that stay `escalate`."""
    max_age: Duration = HOUR
    """`wakewatch model` passes over runs that finished longer ago than this."""
    host: str = "127.0.0.1"
    """Where `wakewatch model` serves its metrics and probes."""
    port: Port = 9474
    """The port for those."""

    @field_validator("base_url")
    @classmethod
    def _is_http(cls, url: str | None) -> str | None:
        url = (url or "").strip()
        if url and not url.lower().startswith(("http://", "https://")):
            raise ValueError("should start with http:// or https://")
        return url or None
