"""The whole settings file."""

from typing import Any

from pydantic import Field

from wakewatch.settings.base import Section
from wakewatch.settings.datasources import DatasourcesSettings
from wakewatch.settings.deliver import DeliverSettings
from wakewatch.settings.ingest import IngestSettings
from wakewatch.settings.kafka import KafkaSettings
from wakewatch.settings.model import ModelSettings
from wakewatch.settings.opencode import OpenCodeSettings
from wakewatch.settings.paperclip import PaperclipSettings
from wakewatch.settings.rules import Rules
from wakewatch.settings.supervisor import SupervisorSettings
from wakewatch.settings.triage import TriageSettings
from wakewatch.settings.web import WebSettings
from wakewatch.settings.worker import WorkerSettings


class Settings(Section):
    """Every setting. `Settings()` is the defaults, and reads nothing."""

    rules: Rules = Field(default_factory=Rules)
    fleets: dict[str, Rules] = Field(default_factory=dict)
    """Rules that differ for one fleet, by its name. They win over `[rules]`."""
    agents: dict[str, Rules] = Field(default_factory=dict)
    """Rules that differ for one agent, by its id or name. They win over its fleet's."""
    supervisor: SupervisorSettings = Field(default_factory=SupervisorSettings)
    triage: TriageSettings = Field(default_factory=TriageSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    worker: WorkerSettings = Field(default_factory=WorkerSettings)
    ingest: IngestSettings = Field(default_factory=IngestSettings)
    paperclip: PaperclipSettings = Field(default_factory=PaperclipSettings)
    opencode: OpenCodeSettings = Field(default_factory=OpenCodeSettings)
    deliver: DeliverSettings = Field(default_factory=DeliverSettings)
    datasources: DatasourcesSettings = Field(default_factory=DatasourcesSettings)
    web: WebSettings = Field(default_factory=WebSettings)

    def changed(self, **tables: dict[str, Any]) -> "Settings":
        """A copy with some keys set, as flags set them. A value of None leaves its key alone."""
        given = {
            table: {key: value for key, value in values.items() if value is not None}
            for table, values in tables.items()
        }
        return Settings.model_validate(merged(self.model_dump(exclude_unset=True), given))

    def rules_for(
        self, fleet: str, agent_id: str | None = None, agent_name: str | None = None
    ) -> Rules:
        """The rules in force: the general ones, under the fleet's, under the agent's."""
        layers = [
            _by_name(self.fleets, fleet),
            _by_name(self.agents, agent_name),
            _by_name(self.agents, agent_id),
        ]
        if not any(layers):
            return self.rules
        tables = (layer.model_dump(exclude_unset=True) for layer in [self.rules, *layers] if layer)
        return Rules.model_validate(merged(*tables))


def merged(*tables: dict[str, Any]) -> dict[str, Any]:
    """Nested tables laid over one another, the later winning."""
    result: dict[str, Any] = {}
    for table in tables:
        for key, value in table.items():
            below = result.get(key)
            nested = isinstance(value, dict) and isinstance(below, dict)
            result[key] = merged(result[key], value) if nested else value
    return result


def _by_name(overrides: dict[str, Rules], name: str | None) -> Rules | None:
    """Names from the environment arrive in lower case."""
    return (overrides.get(name) or overrides.get(name.lower())) if name else None
