"""Field types that read what producers really send, and write one canonical form.

The well-formed case is decided inside pydantic-core. Python runs only for what that refuses,
which keeps leniency off the hot path.
"""

import re
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Annotated, Any

from pydantic import Field, GetCoreSchemaHandler, GetPydanticSchema, TypeAdapter, WithJsonSchema
from pydantic_core import CoreSchema, core_schema

MAX_ID_LENGTH = 512
EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)
LATEST = datetime(9000, 1, 1, tzinfo=UTC)

zoneless_times: ContextVar[int] = ContextVar("zoneless_times", default=0)
"""How many times with no zone were read as UTC, so that a reader can say so once."""

_ANY_TIME = TypeAdapter(datetime)
_YEAR_FIRST = re.compile(
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)"
    r"(?:[T\s]+(?P<hour>\d\d?)(?P<rest>:[\d:.,]+) ?(?P<half>[AP]M)?)?"
    r" ?(?:(?P<offset>[-+][\d:]+|Z)(?: [A-Z]+|\[\S+\])?|(?P<utc>UTC|GMT))?",
    re.IGNORECASE,
)
_MONTH_NAMED = re.compile(r".*[a-z]{3}.*\b\d{4},? [\d:]+(?: [-+]\d{4}| UTC| GMT)?", re.IGNORECASE)
_LONGEST_TIME = 64


def read_time(value: object) -> datetime:
    """Read RFC 3339, its common relatives, or epoch seconds or milliseconds. No zone means UTC."""
    try:
        moment = _ANY_TIME.validate_python(value.strip() if isinstance(value, str) else value)
    except ValueError:
        moment = _read_spelt_out(str(value).strip())
    if moment.tzinfo is None:
        zoneless_times.set(zoneless_times.get() + 1)
        moment = moment.replace(tzinfo=UTC)
    if not EARLIEST < moment < LATEST:
        raise ValueError(f"{value!r} is not between {EARLIEST.year} and {LATEST.year}")
    return moment.astimezone(UTC)


def _read_spelt_out(text: str) -> datetime:
    """The year first or the month by name: 01/02/2026 could be either of two days."""
    if len(text) > _LONGEST_TIME:
        raise ValueError("too long for a time")
    if _MONTH_NAMED.fullmatch(text):
        try:
            return parsedate_to_datetime(text)
        except OverflowError:
            raise ValueError("no such time") from None
    if not (parts := _YEAR_FIRST.fullmatch(text)):
        return datetime.fromisoformat(text)
    hour = int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    zone = "Z" if parts["utc"] else (parts["offset"] or "").upper()
    day = f"{parts['year']}-{parts['month']:0>2}-{parts['day']:0>2}"
    return datetime.fromisoformat(f"{day}T{hour:02}{parts['rest'] or ':00'}{zone}")


def _time_schema(source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    return core_schema.union_schema(
        [
            core_schema.datetime_schema(tz_constraint="aware", gt=EARLIEST, lt=LATEST),
            core_schema.no_info_plain_validator_function(read_time),
        ],
        mode="left_to_right",
        custom_error_type="time",
        custom_error_message=(
            "should be a time after 1970, year first (2026-03-02T09:15:00Z), "
            "or epoch seconds or milliseconds"
        ),
    )


def _any_case_schema(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    exact = handler(source)
    folded = core_schema.str_schema(to_lower=True, strip_whitespace=True)
    return core_schema.json_or_python_schema(
        json_schema=core_schema.chain_schema([folded, exact]),
        python_schema=core_schema.chain_schema([folded, exact]),
    )


AnyCase = GetPydanticSchema(
    _any_case_schema, lambda schema, handler: handler(schema["json_schema"]["steps"][-1])
)
"""Marks a ``Literal`` of lower-case words as readable in any letter case."""

Time = Annotated[
    datetime,
    GetPydanticSchema(_time_schema),
    WithJsonSchema({"type": "string", "format": "date-time"}),
]
Id = Annotated[str, Field(min_length=1, max_length=MAX_ID_LENGTH)]
Count = Annotated[int, Field(ge=0, le=10**15)]
Dollars = Annotated[float, Field(ge=0, le=10**12, allow_inf_nan=False)]
