"""What a sources file may say."""

import re
from typing import Annotated, Any, Literal, Self

import soupsieve
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from wakewatch.settings.base import MINUTE, Duration, Lower, Section
from wakewatch_schemas.datasources import Risk
from wakewatch_schemas.events import DEFAULT_FLEET

MAX_URL_LENGTH = 2000
MAX_FIELDS = 300
KINDS = ("string", "number", "boolean", "object", "array", "any")

Format = Literal["json", "csv", "xml", "rss", "html", "other"]

_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)*|[0-9a-f:]+")
_HEADER_NAME = r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$"


def _kind(value: object) -> str:
    text = str(value or "any").strip().lower()
    if text.removesuffix("?") not in KINDS:
        raise ValueError(f"should be one of {', '.join(KINDS)}, with a ? if it may be empty")
    return text


def _domain(text: str) -> str:
    name = text.strip().lower().removeprefix("*.").strip(".[]")
    if not _DOMAIN.fullmatch(name):
        raise ValueError("should be a bare domain such as example.com, with no scheme or port")
    return name


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _any_kind(value: object) -> object:
    return dict.fromkeys(map(str, value), "any") if isinstance(value, list) else value


_Many = BeforeValidator(_listed)
_Name = Annotated[str, Field(min_length=1, max_length=200)]
_Path = Annotated[str, Field(min_length=1, max_length=300)]
_Url = Annotated[str, Field(min_length=1, max_length=MAX_URL_LENGTH), AfterValidator(str.strip)]


class _Entry(Section):
    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Any:
        """Keys may be spelt `Trusted-Domains`, and one with no value is one left out."""
        if not isinstance(given, dict):
            return given
        return {
            re.sub(r"[- ]", "_", str(key).strip().lower()): value
            for key, value in given.items()
            if value is not None
        }


class Profile(_Entry):
    """What a good response looks like."""

    statuses: Annotated[list[Annotated[int, Field(ge=100, le=599)]], _Many] = Field(default=[200])
    content_types: Annotated[list[Annotated[str, Lower]], _Many] = Field(default=[])
    format: Annotated[Format | None, Lower] = None
    """Unset means whatever the response looks like."""
    items: _Path | None = None
    """The path or selector of what is counted."""
    fields: Annotated[
        dict[_Path, Annotated[str, BeforeValidator(_kind)]],
        Field(max_length=MAX_FIELDS),
        BeforeValidator(_any_kind),
    ] = Field(default={})
    """Required paths, each with its kind of value."""
    selectors: Annotated[list[_Path], Field(max_length=MAX_FIELDS), _Many] = Field(default=[])
    """Required CSS selectors."""
    min_items: int = Field(default=0, ge=0)
    max_items: int | None = Field(default=None, ge=0)
    min_bytes: int = Field(default=0, ge=0)
    max_latency: Duration = 10.0

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.max_items is not None and self.max_items < self.min_items:
            raise ValueError("max_items is less than min_items")
        if self.selectors and self.format != "html":
            raise ValueError("selectors need format: html")
        if self.fields and self.format in ("html", "other"):
            raise ValueError("fields are for json, csv, xml and rss; html has selectors")
        counted = [self.items] if self.items and self.format == "html" else []
        for selector in [*self.selectors, *counted]:
            try:
                soupsieve.compile(selector)
            except (soupsieve.SelectorSyntaxError, NotImplementedError, ValueError):
                raise ValueError(f"{selector!r} is not a CSS selector") from None
        return self

    @property
    def required(self) -> dict[str, str]:
        """Each required path or selector, with its kind."""
        return self.fields or dict.fromkeys(self.selectors, "any")


class Source(_Entry):
    """One entry under `sources`."""

    id: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")
    name: _Name | None = None
    collector: _Name | None = None
    fleet: _Name = DEFAULT_FLEET
    endpoint: _Url | None = Field(default=None, repr=False)
    fallback: _Url | None = Field(default=None, repr=False)
    """The endpoint that is built into the collector."""
    interval: Duration = Field(default=5 * MINUTE, ge=1)
    timeout: Duration | None = None
    headers: dict[Annotated[str, Field(pattern=_HEADER_NAME)], str] = Field(default={}, repr=False)
    trusted_domains: Annotated[list[Annotated[str, AfterValidator(_domain)]], _Many] = Field(
        default=[]
    )
    docs: Annotated[list[_Url], Field(max_length=10), _Many] = Field(default=[])
    """The provider's own pages, where discovery looks for links."""
    kind: Annotated[Literal["api", "download", "scraped", "mirror"], Lower] = "api"
    login: bool = False
    """The collector signs in, although the check does not."""
    risk: Annotated[Risk, Lower] = "medium"
    profile: Profile = Profile()
