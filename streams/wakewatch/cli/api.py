"""The board's API, as terminal commands use it. Every failure is a `UserError` that says why."""

import getpass
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

import typer

from wakewatch.settings import Settings, UserError

BoardUrl = Annotated[
    str | None, typer.Option("--board", metavar="URL", help="The board, if not web.url.")
]
By = Annotated[str | None, typer.Option("--by", help="Who you are, if not your login name.")]

TIMEOUT_SECONDS = 30


class BoardUnreachable(UserError):
    """No board answered."""


def who(by: str | None) -> str:
    """The name to record with a change."""
    try:
        return by or getpass.getuser()
    except (KeyError, OSError):
        raise UserError("say who you are with --by NAME") from None


def segment(text: str) -> str:
    """A user's text as one part of a path."""
    return quote(text, safe="").replace(".", "%2E")


def printable(text: object) -> str:
    """A user's text on one line, without the control characters that a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in str(text))


class BoardApi:
    """Paths are relative to `/api/v1`, and answers are parsed JSON."""

    def __init__(self, settings: Settings, url: str | None = None) -> None:
        import httpx

        from wakewatch.serving.http import is_loopback
        from wakewatch.web.token import configured_token

        given = url or settings.web.address
        self.address = (given if "://" in given else f"http://{given}").rstrip("/")
        try:
            self._local = is_loopback(urlsplit(self.address).hostname or "")
            self._client = httpx.Client(
                base_url=f"{self.address}/api/v1",
                timeout=TIMEOUT_SECONDS,
                trust_env=not self._local,
            )
        except (ValueError, httpx.InvalidURL):
            raise UserError(f"{given!r} is not a URL like http://127.0.0.1:8470") from None
        self._token = configured_token(settings.web)

    def get(self, path: str, **query: Any) -> Any:
        """Read. Parameters that are None are left out."""
        given = {name: value for name, value in query.items() if value is not None}
        return self._call("GET", path, params=given)

    def items(self, path: str, **query: Any) -> Iterator[Any]:
        """Every item of a paged list."""
        cursor = None
        while True:
            page = self.get(path, limit=500, cursor=cursor, **query)
            yield from page["items"]
            if not (cursor := page["next_cursor"]):
                return

    def post(self, path: str, body: dict[str, Any]) -> Any:
        """Make a change."""
        return self._call("POST", path, json=body)

    def delete(self, path: str) -> Any:
        """Withdraw something."""
        return self._call("DELETE", path)

    def _call(self, method: str, path: str, **request: Any) -> Any:
        import httpx

        from wakewatch.web.token import local_token

        # The token that a local board made up is never sent to another machine.
        token = self._token or (local_token() if self._local and method != "GET" else None)
        headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
        try:
            response = self._client.request(method, path, headers=headers, **request)
        except httpx.HTTPError as error:
            raise BoardUnreachable(
                f"no board answers at {self.address} ({type(error).__name__}). Start one with "
                "`wakewatch up` or `wakewatch board`, or name it with --board URL."
            ) from None
        try:
            answer = response.json() if response.status_code != 204 else None
        except ValueError:
            raise BoardUnreachable(
                f"{self.address} answered {response.status_code}, but not as a wakewatch board does"
            ) from None
        if not response.is_success:
            raise UserError(printable(_complaint(response.status_code, answer)))
        return answer


def _complaint(status: int, answer: Any) -> str:
    detail = answer.get("detail") if isinstance(answer, dict) else None
    if status == 401:
        return "the board refused: set web.token, or WAKEWATCH_WEB__TOKEN, to the board's token"
    return str(detail or f"the board answered {status}")
