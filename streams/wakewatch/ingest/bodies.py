"""A request's body, decompressed within a limit, and parsed."""

import gzip
import io
import re
import zlib
from collections.abc import Mapping
from typing import Any

from wakewatch_schemas import Rejected
from wakewatch_schemas.decoding import parse_json

_ESCAPE = re.compile(rb"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)")


class Refusal(Exception):
    """A request that is refused whole, with its HTTP status."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail


def media_type(headers: Mapping[str, str]) -> str:
    """The content type, in lower case and without its parameters."""
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def decompressed(body: bytes, headers: Mapping[str, str], limit: int) -> bytes:
    """The plain body. No more than `limit` bytes of it are ever made."""
    encoding = headers.get("content-encoding", "").strip().lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise Refusal(415, f"Content-Encoding {encoding[:40]!r} is not supported; use gzip")
    if "gzip" not in encoding and not body.startswith(b"\x1f\x8b"):
        return body
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(400, f"broken gzip: {error}") from None
    if len(plain) > limit:
        raise Refusal(413, f"the request is over the limit of {limit:,} bytes once decompressed")
    return plain


def agents_json(body: bytes) -> Any:
    """Parse JSON in which JavaScript may have cut a text short, in the middle of an emoji."""
    try:
        return parse_json(body)
    except Rejected:
        mended = _ESCAPE.sub(lambda match: rb"\ufffd" if match[1] else match[0], body)
    try:
        return parse_json(mended)
    except Rejected as problem:
        raise Refusal(400, str(problem)) from None
