"""Any service that Apprise has a URL for: PagerDuty, Teams, Discord, Telegram, e-mail, ntfy."""

import asyncio
import logging
import re
from typing import Any
from urllib.parse import parse_qs, unquote, urlencode

from wakewatch.deliver import wording
from wakewatch.deliver.kinds import Notifier
from wakewatch.destination import Deliverable, Notice, TryAgain
from wakewatch.serving.terminal import masked
from wakewatch.settings import UserError
from wakewatch.settings.deliver import AppriseSettings
from wakewatch_schemas import EscalationRaised
from wakewatch_schemas.digest import Digest
from wakewatch_schemas.outputs import IncidentEvent

_INCIDENT_KEYS = ("dedup", "alias", "entity_id")
"""What the services that keep incidents call one's name, in their URLs."""
_MAX_OPEN = 10_000


class Apprise(Notifier):
    """Where the service keeps incidents, each of ours is one there, and is resolved there."""

    spacing = 1.0

    def __init__(self, name: str, settings: AppriseSettings, dry_run: bool) -> None:
        import apprise  # which takes a while

        super().__init__(name, settings, dry_run)
        logging.getLogger("apprise").propagate = False  # its warnings quote URLs
        self._library = apprise
        self._url = settings.url.get_secret_value().strip()
        service = self._service({})
        self._name, self._arguments = str(service.service_name), service.template_args
        maps = "map" in self._arguments.get("action", {}).get("values", ())
        self._key = next((it for it in _INCIDENT_KEYS if maps and it in self._arguments), None)
        self._open: dict[str, Any] = {}
        """Opsgenie and Jira close only what the same object opened."""
        self.reminds = self._key is None  # such a service has its own escalation

    def takes(self, output: Deliverable) -> bool:
        return isinstance(output, IncidentEvent | Digest)

    async def reach(self) -> str:
        return f"its URL is one for {self._name}; `wakewatch deliver --test` sends it a sample"

    async def send(self, notice: Notice) -> str:
        output = notice.output
        name = output.incident_id if isinstance(output, IncidentEvent) else output.id
        service = self._open.pop(name, None) or self._service(self._options(name, notice))
        if isinstance(output, EscalationRaised):
            kind = "failure" if output.severity == "high" or self._key else "warning"
        else:
            kind = "info" if isinstance(output, Digest) else "success"
        # The link comes first, since a service may cut a message short.
        lines = [*filter(None, [notice.link]), *map(_inert, wording.details(notice))]
        result = await asyncio.to_thread(
            self._library.Apprise(service).notify,
            "\n".join(lines) or _inert(wording.headline(notice)),
            _inert(wording.headline(notice)),
            kind,
            body_format="text",
            timeout=self.settings.timeout,
        )
        if self._key and (isinstance(output, EscalationRaised) or not result):
            self._open[name] = service
            if len(self._open) > _MAX_OPEN:
                del self._open[next(iter(self._open))]
        if not result:
            why = self._harmless(" ".join(it.message for it in result.logs())) or "no answer"
            raise TryAgain(f"{self._name} did not take it: {why}", unsure=True)
        return f"{'resolved in' if self._key and kind == 'success' else 'sent to'} {self._name}"

    def _options(self, name: str, notice: Notice) -> dict[str, str]:
        """What the URL itself says wins."""
        options = {self._key: name, "action": "map"} if self._key else {}
        if notice.link and "click" in self._arguments:
            options["click"] = notice.link
        given = parse_qs(self._url.partition("?")[2])
        return {key: value for key, value in options.items() if key not in given}

    def _service(self, options: dict[str, str]) -> Any:
        joint = ("&" if "?" in self._url else "?") * bool(options)
        asset = self._library.AppriseAsset(app_id="wakewatch", app_desc="wakewatch")
        service = self._library.Apprise.instantiate(self._url + joint + urlencode(options), asset)
        if service is None:
            raise UserError(
                f"the url of destination {self.name} is not one that Apprise knows, or lacks a "
                "part; see https://appriseit.com/services/"
            )
        return service

    def _harmless(self, text: str) -> str:
        parts = [it for it in re.split(r"[/?&=:@#]", self._url.partition("://")[2]) if len(it) > 3]
        return wording.one_line(masked(text, [*parts, *map(unquote, parts)]), 200)


def _inert(text: str) -> str:
    """In no chat can it mention anyone, or disguise a link."""
    return re.sub(r"(@|<(?=\S)|\](?=\())", "\\1\u200b", wording.one_line(text, 800))
