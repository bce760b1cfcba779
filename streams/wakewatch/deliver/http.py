"""What the HTTP destinations share: one POST, and what its answer means."""

import asyncio
import re
import time
from urllib.parse import unquote

import httpx

from wakewatch.deliver.kinds import Notifier
from wakewatch.deliver.wording import one_line
from wakewatch.destination import Disabled, Refused, TryAgain
from wakewatch.serving.client import http_client
from wakewatch.serving.client import retry_after as retry_after
from wakewatch.serving.terminal import masked
from wakewatch.settings import UserError
from wakewatch.settings.deliver import Endpoint

PERMANENT = {400, 413, 415, 422}
"""These condemn the notice. A 401 or a 404 is retried: mending the URL heals it."""
MAX_ANSWER_BYTES = 2048


class HttpDestination(Notifier):
    """A destination behind a URL. No error repeats the URL, which may be the secret."""

    def __init__(self, name: str, endpoint: Endpoint, dry_run: bool) -> None:
        super().__init__(name, endpoint, dry_run)
        try:
            self.url = httpx.URL(endpoint.url.get_secret_value())
            self.url.host.encode("idna")
        except (httpx.InvalidURL, UnicodeError):
            raise UserError(f"the url of destination {name} has no valid host name") from None
        self.headers = {"user-agent": "wakewatch", "content-type": "application/json"}
        self._timeout = endpoint.timeout
        self._client: httpx.AsyncClient | None = None

    async def reach(self) -> str:
        """See that something answers there, without notifying anyone. Raises `DeliveryError`."""
        await self._exchange("HEAD", self.url.copy_with(raw_path=b"/"), None, {})
        return f"{self.url.host} answers"

    async def close(self) -> None:
        if self._client:
            await self._client.aclose()
            self._client = None

    async def request(
        self,
        method: str,
        url: httpx.URL,
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        """Return if the answer is 2xx. A redirect is not followed: it would drop the body."""
        response, text = await self._exchange(method, url, body, headers or {})
        if response.is_success:
            return
        message = f"{self.url.host} answered {response.status_code} {self._harmless(text)}".strip()
        if response.status_code == httpx.codes.GONE:
            raise Disabled(message)
        if response.status_code in PERMANENT:
            raise Refused(message)
        raise TryAgain(message, retry_after(response.headers.get("retry-after"), time.time()))

    async def _exchange(
        self, method: str, url: httpx.URL, body: bytes | None, headers: dict[str, str]
    ) -> tuple[httpx.Response, str]:
        self._client = self._client or http_client(
            httpx.AsyncClient, url, timeout=httpx.Timeout(None, connect=self._timeout / 2)
        )
        answer, headers = b"", self.headers | headers
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._client.stream(method, url, content=body, headers=headers) as response,
            ):
                async for chunk in response.aiter_bytes():
                    answer += chunk
                    if len(answer) > MAX_ANSWER_BYTES:
                        break
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            cause = self._harmless(str(error)) or "timed out"
            raise TryAgain(f"cannot connect to {url.netloc.decode()}: {cause}") from None
        except (TimeoutError, httpx.HTTPError) as error:
            raise TryAgain(
                f"no answer from {url.host} ({type(error).__name__})", unsure=True
            ) from None
        return response, answer[:MAX_ANSWER_BYTES].decode(errors="replace")

    def _harmless(self, text: str) -> str:
        """A server's words, short, and without whatever it echoes of the URL or the token."""
        ours = f"{self.url.raw_path.decode()} {self.headers.get('authorization', '')}"
        parts = [part for part in re.split(r"[/?&= ]", ours) if len(part) >= 6]
        return one_line(masked(text, [*parts, *map(unquote, parts), self.url.password]), 200)
