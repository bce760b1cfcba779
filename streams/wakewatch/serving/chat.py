"""A client for any OpenAI-compatible chat endpoint, with tool calls."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

import httpx
from pydantic import BaseModel, ConfigDict, Field, Json, TypeAdapter, ValidationError

from wakewatch.serving.client import http_client
from wakewatch.serving.terminal import masked
from wakewatch.settings import UserError
from wakewatch.settings.model import ModelSettings

MAX_ANSWER_BYTES = 1024 * 1024
_ROUTE = "/chat/completions"
_ARGUMENTS: TypeAdapter[dict[str, Any]] = TypeAdapter(dict[str, Any] | Json[dict[str, Any]])


class ChatError(Exception):
    """The model gave no usable answer. The message holds no secret and none of the answer."""

    def __init__(self, message: str, said: str = "") -> None:
        super().__init__(message)
        self.said = said
        """The start of a refusal's body. It is without our key, but may quote the request."""


class _AsReceived(BaseModel):
    """Fields that we do not know go back too: Gemini refuses a call without its signature."""

    model_config = ConfigDict(extra="allow")


class Function(_AsReceived):
    """A tool's name, and its arguments as the model wrote them."""

    name: str
    arguments: str | dict[str, Any] = "{}"

    def parsed(self) -> dict[str, Any]:
        """The arguments as an object. Raises `ChatError` if they are not one."""
        try:
            return _ARGUMENTS.validate_python(self.arguments or {})
        except ValidationError:
            raise ChatError("a tool call's arguments are not a JSON object") from None


class ToolRequest(_AsReceived):
    """The model asks for a tool to be called."""

    id: str = ""
    type: str = "function"
    function: Function

    def answered(self, result: str) -> dict[str, Any]:
        """The message that gives the model the tool's result."""
        return {"role": "tool", "tool_call_id": self.id, "content": result}


class Reply(_AsReceived):
    """What the model said, or asked for."""

    content: str | None = None
    tool_calls: list[ToolRequest] | None = None

    def as_message(self) -> dict[str, Any]:
        """The reply as a message, for the next request of the conversation."""
        return {"role": "assistant", "content": self.content} | self.model_dump(exclude_none=True)


class _Choice(BaseModel):
    message: Reply


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class Chat:
    """Made by `chat`."""

    def __init__(self, client: httpx.AsyncClient, model: ModelSettings) -> None:
        self._client = client
        self._model = model

    async def complete(
        self,
        messages: Sequence[Mapping[str, Any]],
        tools: Sequence[Mapping[str, Any]] = (),
        **options: Any,
    ) -> Reply:
        """One answer within the timeout, or `ChatError`. It never retries.

        Messages and tools are in the API's own form, and options join the request's body.
        """
        body = {"model": self._model.name, "messages": list(messages), **options}
        if tools:
            body["tools"] = list(tools)
        try:
            async with asyncio.timeout(self._model.timeout):
                raw = await self._post(body)
            return _Completion.model_validate_json(raw).choices[0].message
        except TimeoutError:
            raise ChatError(f"the model gave no answer in {self._model.timeout:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ChatError(f"cannot reach the model ({type(error).__name__})") from None
        except ValidationError:
            raise ChatError("the model's answer is not a chat completion") from None

    async def _post(self, body: dict[str, Any]) -> bytearray:
        base = httpx.URL(self._model.base_url or "")
        path = base.path.rstrip("/").removesuffix(_ROUTE) + _ROUTE
        async with self._client.stream("POST", base.copy_with(path=path), json=body) as response:
            raw = bytearray()
            async for chunk in response.aiter_bytes():
                raw += chunk
                if len(raw) > MAX_ANSWER_BYTES:
                    break
        if not response.is_success:
            said = " ".join(raw.decode(errors="replace").split())
            secrets = (_key(self._model), base.password, *base.params.values())
            said = masked(said, (it for it in secrets if len(it) >= 4))
            raise ChatError(
                f"the model's endpoint answered HTTP {response.status_code}", said[:2000]
            )
        if len(raw) > MAX_ANSWER_BYTES:
            raise ChatError(f"the model's answer is over {MAX_ANSWER_BYTES:,} bytes")
        return raw


def _key(model: ModelSettings) -> str:
    return model.api_key.get_secret_value().strip() if model.api_key else ""


@asynccontextmanager
async def chat(model: ModelSettings) -> AsyncIterator[Chat]:
    """A client for the model in the settings. Raises `UserError` if none is set."""
    if not model.base_url:
        raise UserError("no model is set: give model.base_url and model.name in the settings")
    key = _key(model)
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with http_client(
        httpx.AsyncClient, model.base_url, headers=headers, timeout=None
    ) as client:
        yield Chat(client, model)
