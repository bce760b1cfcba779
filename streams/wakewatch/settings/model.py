"""The `[model]` table."""

from pydantic import SecretStr

from wakewatch.settings.base import Duration, Section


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
