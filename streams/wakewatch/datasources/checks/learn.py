"""Drafts a sources file from one live response.

One response cannot show what varies, so the draft requires only what every item has, and leaves
wide margins around the count and the latency.
"""

import math
import os
import re
from datetime import UTC, datetime
from typing import Any

import yaml
from pydantic import ValidationError

from wakewatch.datasources.checks.fetch import Fetched, Fetcher
from wakewatch.datasources.checks.judge import judge
from wakewatch.datasources.documents.base import Document
from wakewatch.datasources.documents.parsing import parse, sniff, text_of
from wakewatch.datasources.sources.loading import FORMAT_VERSION
from wakewatch.datasources.sources.model import MAX_FIELDS, Format, Source
from wakewatch.datasources.sources.target import Target, literal_address, parse_url
from wakewatch.settings import UserError
from wakewatch.settings.loading import describe
from wakewatch_schemas.datasources import DOWN

SHRINK, GROW = 5, 20
"""By what factors the count may fall and rise."""
SLOWDOWN, LEAST_LATENCY = 4, 2

_PAGING = re.compile(
    r"(?i)(^|[._])(next|prev|previous|cursor|after|before|offset)(?-i:(?![a-z]))[^\[]*$"
)
_VALUE = re.compile(r"-?\d+\.\d+|\d{4}-\d\d-\d\d.*|\d{1,3}|\d{5,}")
_FEED_ESSENTIALS = re.compile(r"(rss\.channel|feed|RDF\.channel)\.title")
_ALIKE: dict[Format, list[str]] = {
    "json": ["application/json", "application/*+json"],
    "csv": ["text/csv", "application/csv"],
    "xml": ["application/xml", "text/xml", "application/*+xml"],
    "rss": ["application/xml", "text/xml", "application/*+xml"],
    "html": ["text/html", "application/xhtml+xml"],
}
_PREFACE = """\
# Drafted by `wakewatch datasources learn` from one response. Take out any field that your
# collector does not need, and tighten the counts and the latency once you know their range.
"""


async def learn(fetcher: Fetcher, url: str, **given: Any) -> tuple[str, Target]:
    """A complete file for the URL, and the source in it. `given` are other keys of the source."""
    entry = {"id": _id_for(url), "endpoint": url} | {key: it for key, it in given.items() if it}
    try:
        target = Target(Source.model_validate(entry), os.environ)
    except ValidationError as error:
        raise UserError("; ".join(describe(it, Source) for it in error.errors())) from None
    except ValueError as error:
        raise UserError(str(error).replace("the default endpoint", "that")) from None
    if target.secrets.unset:
        raise UserError(f"set {', '.join(sorted(target.secrets.unset))} in the environment")
    endpoint = target.in_force().endpoint
    fetched = await fetcher.get(target, endpoint, "operator")
    if fetched.status and 200 <= fetched.status < 300:
        target.profile = target.profile.model_copy(update={"statuses": [fetched.status]})
    result = judge(target, endpoint, fetched, datetime.now(UTC)).result
    if result.status in DOWN:
        hint = "; add it with --trust DOMAIN" if "trusted_domains" in (result.error or "") else ""
        raise UserError(f"cannot learn from {endpoint}: {result.error}{hint}")
    profile = draft_profile(fetched)
    source = {
        "id": target.id,
        "name": target.id,
        "collector": target.source.collector or target.id,
        "endpoint": url,
        "interval": "5m",
        "headers": target.source.headers,
        "trusted_domains": target.trusted,
        "kind": {"html": "scraped", "csv": "download", "other": "download"}.get(
            profile["format"], "api"
        ),
        "risk": "medium",
        "profile": profile,
    }
    document = {"version": FORMAT_VERSION, "sources": [source]}
    return _PREFACE + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=200), target


def draft_profile(fetched: Fetched) -> dict[str, Any]:
    """A profile that this response passes, and that its like would pass too."""
    text = text_of(fetched.body, fetched.headers.get("content-type", ""))
    format = sniff(text, fetched.content_type)
    types = [fetched.content_type, *_ALIKE.get(format, [])] if fetched.content_type else []
    profile: dict[str, Any] = {
        "statuses": [fetched.status],
        "content_types": list(dict.fromkeys(types)),
        "format": format,
    }
    document = parse(text, format)
    items = document.main_items() if document else None
    if items and format != "csv":
        profile["items"] = items
    if document and format == "html":
        profile["selectors"] = [it for it in document.outline() if len(it) <= 300]
    elif document:
        profile["fields"] = _required(document, format, items)
    if document and items:
        count = document.count(items) or 0
        profile |= {"min_items": math.ceil(count / SHRINK), "max_items": max(count * GROW, 1000)}
    elif format in ("html", "other"):
        profile["min_bytes"] = math.ceil(len(fetched.body) / SHRINK)
    profile["max_latency"] = f"{max(LEAST_LATENCY, math.ceil(SLOWDOWN * (fetched.seconds or 0)))}s"
    return profile


def _required(document: Document, format: Format, items: str | None) -> dict[str, str]:
    required: dict[str, str] = {}
    if format == "csv" and any(map(_VALUE.fullmatch, list(document.outline())[:2])):
        return required  # the first row is data, and no header
    for path in document.outline():
        kinds = document.kinds(path)
        filled = set(kinds) - {"null"}
        beside_items = bool(items and format != "csv" and not path.startswith(items))
        is_record = path == items and (format != "json" or "object" in filled)
        if "missing" in kinds or is_record or len(path) > 300:
            continue
        if format == "csv":
            if not re.search(r"[^\W\d]", path):
                continue  # named for a day or a year, so it will move on
        elif (
            not filled
            or (beside_items and _PAGING.search(path))
            or (format != "json" and not _is_firm(path, items, format))
        ):
            continue
        certain = len(filled) == 1 and (
            not document.textual or (filled == {"number"} and len(kinds) > 1)
        )
        kind = filled.pop() if certain else "any"
        required[path] = f"{kind}?" if "null" in kinds else kind
    return dict(list(required.items())[:MAX_FIELDS])


def _is_firm(path: str, items: str | None, format: Format) -> bool:
    """Whether a path in XML is data, and not a feed's trimmings or a schema's address."""
    if path.endswith(("#text", "chemaLocation", "@isPermaLink")):
        return False
    in_item = bool(items and path.startswith(items))
    return format != "rss" or in_item or bool(_FEED_ESSENTIALS.fullmatch(path))


def _id_for(url: str) -> str:
    """From the host, and from the path's last word unless it could be a token."""
    try:
        parsed = parse_url(url)
    except ValueError:
        return "source"
    host = [] if literal_address(parsed.host) else parsed.host.split(".")[-2:][:1]
    words = [it for it in re.split(r"[/.]", parsed.path) if re.fullmatch(r"[a-z][a-z_-]{1,23}", it)]
    words = [it for it in words if it not in ("json", "csv", "xml", "html", "api")]
    return re.sub(r"[^a-z0-9_-]", "", "-".join([*host, *words[-1:]])).strip("-_") or "source"


class _Dumper(yaml.SafeDumper):
    """Writes short lists on one line, as a person would."""

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        short = not any(isinstance(it, dict) or " " in str(it) for it in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, flow_style=short)


_Dumper.add_representer(list, _Dumper.represent_list)
