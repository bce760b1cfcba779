"""One response against one profile. No I/O.

| first that holds                                               | status           |
|----------------------------------------------------------------|------------------|
| 429, or a refusal that speaks of a quota                       | `rate_limited`   |
| 401, 402, 403, 407, or a login page in place of the data       | `auth_required`  |
| no answer, another status, or a body that does not parse       | `failed`         |
| data in another format, or a field gone or changed in most     | `schema_changed` |
| slow, an odd count, size or content type, or a field patchy    | `degraded`       |
| otherwise                                                      | `healthy`        |
"""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase

from httpx import codes

from wakewatch.datasources.checks.fetch import Fetched
from wakewatch.datasources.checks.headers import details_of
from wakewatch.datasources.documents.base import Document, Unreadable
from wakewatch.datasources.documents.page import Page
from wakewatch.datasources.documents.parsing import parse, sniff, text_of
from wakewatch.datasources.sources.model import Format, Profile
from wakewatch.datasources.sources.target import Target
from wakewatch_schemas.datasources import CheckResult, Details
from wakewatch_schemas.events import SourceStatus

MOST = 0.5
SOME = 0.1
"""The shares of a field's places that must be wrong for `schema_changed` and for `degraded`."""
MAX_LISTED = 50

_QUOTA = re.compile(r"(?i)rate.?limit|too many requests|quota (exceeded|reached)|call frequency")
_LOGIN = re.compile(
    r"(?i)unauthori[sz]ed|(authentication|login) required"
    r"|(invalid|missing|expired)[ _](api[ _]?|access[ _])?(key|token|credentials)"
)
_SHORT_BODY = 1000


@dataclass(frozen=True)
class Look:
    """A check's result, with what a repair needs besides."""

    result: CheckResult
    shape: frozenset[str] = frozenset()
    """A digest of each path in the response, with its kind."""
    fetched: Fetched | None = None


class _Down(Exception):
    def __init__(self, status: SourceStatus, why: str) -> None:
        super().__init__(why)
        self.status = status


def judge(target: Target, endpoint: str, fetched: Fetched, now: datetime) -> Look:
    """The result of a check. Nothing in it holds a secret."""
    profile, shown = target.profile, target.secrets.shown
    result = CheckResult(
        source_id=target.id,
        time=now,
        status="healthy",
        endpoint=endpoint,
        http_status=fetched.status,
        content_type=shown(fetched.headers.get("content-type", ""), 100) or None,
        latency_ms=None if fetched.seconds is None else round(fetched.seconds * 1000, 1),
        details=details_of(fetched, target.secrets, now),
    )
    details, shape = result.details, frozenset[str]()
    text = text_of(fetched.body, fetched.headers.get("content-type", ""))
    try:
        _check_answer(profile, fetched, text, details)
        if document := _parse(profile, fetched, text):
            shape = frozenset(_digest(*pair) for pair in document.outline().items())
            result.sample_count = _compare(profile, document, details)
            if details.missing_fields or details.changed_fields:
                raise _refusal_in(text, document) or _Down("schema_changed", _drift(details))
        details.warnings += _warnings(profile, fetched, result.sample_count)
        if details.warnings:
            result.status, result.error = "degraded", shown("; ".join(details.warnings))
    except _Down as down:
        result.status, result.error = down.status, shown(str(down))
    for listed in (details.missing_fields, details.changed_fields, details.warnings):
        listed[:] = [shown(it) for it in listed[:MAX_LISTED]]
    return Look(result, shape, fetched)


def _check_answer(profile: Profile, fetched: Fetched, text: str, details: Details) -> None:
    code = fetched.status
    if code is None or (fetched.error and (code < 400 or code in profile.statuses)):
        raise _Down("failed", fetched.error or "no answer")
    if code in profile.statuses:
        return
    said = f"HTTP {code} {codes.get_reason_phrase(code)}".strip()
    spent = "0" in (fetched.headers.get(f"{x}ratelimit-remaining") for x in ("x-", ""))
    waiting = details.retry_after_seconds is not None
    if code == 429 or (code == 403 and (spent or waiting or _QUOTA.search(text[:_SHORT_BODY]))):
        raise _Down("rate_limited", said)
    raise _Down("auth_required" if code in (401, 402, 403, 407) else "failed", said)


def _parse(profile: Profile, fetched: Fetched, text: str) -> Document | None:
    try:
        found = sniff(text, fetched.content_type)
        wanted = profile.format or found
        if profile.format is None and profile.fields and found in ("html", "other"):
            wanted = "json"
        if _may_be(wanted, found):
            return parse(text, wanted)
        instead = parse(text, found)
    except Unreadable as error:
        raise _refusal_in(text, None) or _Down("failed", str(error)) from None
    raise _refusal_in(text, instead) or _Down(
        "failed" if found == "html" else "schema_changed",
        f"expected {wanted.upper()}, but the response is {found.upper()}",
    )


def _may_be(wanted: Format, found: Format) -> bool:
    """Markup is hard to tell apart, and so is plain text; the parser has the last word."""
    if wanted == "other":
        return True
    alike = {"html": ("xml",), "xml": ("rss",), "rss": ("xml",)}.get(wanted, ())
    return found in (wanted, "other", *alike)


def _refusal_in(text: str, document: Document | None) -> _Down | None:
    """Some providers refuse with a 200 and a few words where the data should be."""
    if isinstance(document, Page) and document.asks_for_login():
        return _Down("auth_required", "the response is a login page")
    said = text if len(text) <= _SHORT_BODY else ""
    # A key such as "rate_limit" beside real data is no refusal.
    said = re.sub(r"\"[^\"]*\"\s*:", "", said)
    if found := _QUOTA.search(said):
        return _Down("rate_limited", f"the response says {found[0]!r}")
    if found := _LOGIN.search(said):
        return _Down("auth_required", f"the response says {found[0]!r}")
    return None


def _compare(profile: Profile, document: Document, details: Details) -> int | None:
    """Note in the details how the document differs from the profile, and count its items."""
    items = profile.items or document.main_items()
    count = document.count(items, profile.required) if items else None
    if profile.items and count is None:
        details.missing_fields.append(profile.items)
    for path, spelt in profile.required.items():
        wanted, kinds = spelt.removesuffix("?"), Counter(document.kinds(path, items))
        places = kinds.total()
        missing, empty = kinds.pop("missing", 0), kinds.pop("null", 0)
        filled = kinds.total()
        del kinds[wanted]
        if wanted == "any" or (wanted == "string" and document.textual):
            kinds.clear()
        if missing > MOST * places:
            details.missing_fields.append(path)
        elif kinds.total() > MOST * filled:
            details.changed_fields.append(f"{path}: {kinds.most_common(1)[0][0]}, not {wanted}")
        elif (wrong := missing + kinds.total()) > SOME * places and wrong > 1:
            details.warnings.append(f"{path} is missing or changed in {wrong} of {places} items")
        elif empty > MOST * places and not spelt.endswith("?"):
            details.warnings.append(f"{path} is empty")
    return count


def _warnings(profile: Profile, fetched: Fetched, count: int | None) -> list[str]:
    warnings = []
    accepted = [it.partition(";")[0].strip() for it in profile.content_types]
    if accepted and not any(fnmatchcase(fetched.content_type, it) for it in accepted):
        found = fetched.content_type or "missing"
        if profile.format == "other":
            raise _Down("failed", f"the content type is {found}, not {accepted[0]}")
        warnings.append(f"the content type is {found}, not {accepted[0]}")
    if (count or 0) < profile.min_items:
        warnings.append(f"{count or 0:,} items, fewer than {profile.min_items:,}")
    if profile.max_items is not None and (count or 0) > profile.max_items:
        warnings.append(f"{count:,} items, more than {profile.max_items:,}")
    if len(fetched.body) < profile.min_bytes:
        warnings.append(f"{len(fetched.body):,} bytes, fewer than {profile.min_bytes:,}")
    if fetched.seconds and fetched.seconds > profile.max_latency:
        warnings.append(f"took {fetched.seconds:.2f} s, more than {profile.max_latency:g} s")
    return warnings


def _drift(details: Details) -> str:
    parts = {"missing": details.missing_fields, "changed": details.changed_fields}
    return "; ".join(f"{label} {', '.join(paths)}" for label, paths in parts.items() if paths)


def _digest(path: str, kind: str) -> str:
    return hashlib.blake2s(f"{path} {kind}".encode(errors="replace"), digest_size=5).hexdigest()
