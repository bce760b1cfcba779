"""The few calls of Paperclip's REST API that acting on an issue needs."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel, to_snake

from wakewatch.destination import Refused, TryAgain
from wakewatch.platforms.paperclip.rows import Activity
from wakewatch.serving.client import http_client, http_date, retry_after
from wakewatch.serving.terminal import masked, printable
from wakewatch.settings.paperclip import PaperclipSettings

TIMEOUT = 30.0


class Gone(Refused):
    """Paperclip has no such issue, agent, run or user."""


class _Answer(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Issue(_Answer):
    id: str
    company_id: str
    identifier: str | None = None
    status: str
    assignee_agent_id: str | None = None
    assignee_user_id: str | None = None
    conversation_agent_id: str | None = None


class Agent(_Answer):
    status: str
    pause_reason: str | None = None
    paused_at: datetime | None = None


class Run(_Answer):
    id: str = ""
    created_at: datetime
    started_at: datetime | None = None


class Comment(_Answer):
    body: str = ""
    created_at: datetime


class Api:
    """Every failure is a `DeliveryError` whose message holds no secret."""

    def __init__(self, paperclip: PaperclipSettings) -> None:
        self.time = datetime.now(UTC)
        """The server's clock, to the second, at its latest answer."""
        self._url = paperclip.api_url
        self._key = paperclip.api_key.get_secret_value().strip() if paperclip.api_key else ""
        self._client = http_client(
            httpx.AsyncClient,
            self._url,
            base_url=f"{self._url}/api/",
            headers={b"authorization": f"Bearer {self._key}".encode()} if self._key else {},
            timeout=TIMEOUT,
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def issue(self, name: str) -> Issue:
        """By its id or its identifier."""
        return Issue.model_validate(await self.call("GET", "issues", name))

    async def agent(self, agent_id: str) -> Agent:
        return Agent.model_validate(await self.call("GET", "agents", agent_id))

    async def runs(self, issue: Issue, which: str = "live-runs") -> list[Run]:
        """Those that are queued or running, or with `runs`, all."""
        return list(map(Run.model_validate, await self.call("GET", "issues", issue.id, which)))

    async def comments(self, issue: Issue) -> list[Comment]:
        """The latest ones."""
        found = await self.call("GET", "issues", issue.id, "comments", query={"limit": 500})
        return list(map(Comment.model_validate, found))

    async def activity(self, issue: Issue) -> list[Activity]:
        """Oldest first."""
        entries = [
            Activity.model_validate({to_snake(name): value for name, value in entry.items()})
            for entry in await self.call("GET", "issues", issue.id, "activity")
        ]
        return sorted(entries, key=lambda entry: entry.created_at)

    async def person(self, company_id: str, name: str) -> str:
        """The id of the company's member who has that id or email address."""
        members = (await self.call("GET", "companies", company_id, "user-directory"))["users"]
        emails = {it["principalId"]: (it.get("user") or {}).get("email") or "" for it in members}
        for user_id, email in emails.items():
            if name.strip().lower() in (user_id.lower(), email.lower()):
                return str(user_id)
        known = ", ".join(f"{user_id} ({email})" for user_id, email in list(emails.items())[:10])
        raise Refused(
            f"paperclip.hand_off_to is {name!r}, who is no member of the company. "
            f"Its members are: {printable(known) or 'none'}"
        )

    async def call(
        self, method: str, *path: str, query: dict[str, Any] | None = None, **body: Any
    ) -> Any:
        """The JSON of a successful answer."""
        route = "/".join(quote(part, safe="") for part in path)
        content = None if method == "GET" else body
        try:
            response = await self._client.request(method, route, params=query, json=content)
            answer = response.json() if "json" in response.headers.get("content-type", "") else None
        except (httpx.HTTPError, ValueError) as error:
            raise TryAgain(
                f"no answer from Paperclip at {self._url} ({type(error).__name__})"
            ) from None
        self.time = http_date(response.headers.get("date")) or self.time
        if response.is_success and answer is not None:
            return answer
        raise self._failure(f"{method} /api/{route}", response, answer)

    def _failure(self, request: str, response: httpx.Response, answer: Any) -> Exception:
        said = str(answer.get("error", "")) if isinstance(answer, dict) else "(not its API)"
        said = printable(masked(said, [self._key]), 200)
        message = f"Paperclip answered {request} with {response.status_code} {said}"
        if response.status_code == 404 and said.endswith("not found") and "route" not in said:
            return Gone(message)
        if response.status_code in (400, 422):
            return Refused(message)
        if response.status_code in (401, 403):
            message = f"{message.rstrip('.')}. {_advice(response.status_code, said)}"
        wait = retry_after(response.headers.get("retry-after"), self.time.timestamp())
        return TryAgain(message, wait)


def _advice(status: int, said: str) -> str:
    """A key that Paperclip does not know makes its bearer nobody, which may be a 403 too."""
    if "hostname" in said:
        return "That is Paperclip's guard on the host name in paperclip.api_url, and not the key"
    if status == 401 or said.startswith("Board access required"):
        return "Set paperclip.api_key to a board API key that has not expired"
    return "The user of paperclip.api_key lacks that right; an owner or an admin has it"
