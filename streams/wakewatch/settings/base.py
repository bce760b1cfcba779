"""What every section of the settings is made of."""

import re
from typing import Annotated, Any, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo

MINUTE = 60.0
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_UNITS = {
    spelling: seconds
    for seconds, spellings in {
        0.001: "ms",
        1.0: "s sec secs second seconds",
        MINUTE: "m min mins minute minutes",
        HOUR: "h hr hrs hour hours",
        DAY: "d day days",
        7 * DAY: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_PART = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)")


def parse_duration(text: str) -> float:
    """Seconds, from "90", "30s", "1h30m" or "2 days"."""
    lowered = text.strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", lowered):
        return float(lowered)
    parts = _PART.findall(lowered)
    if not parts or _PART.sub("", lowered) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(f'{text!r} is not a duration; write it like "30s", "5m", "2h" or "7d"')
    return sum(float(amount) * _UNITS[unit] for amount, unit in parts)


def spell_duration(seconds: float) -> str:
    """A duration for a person, in at most two units: "45 s", "2 h 5 min", "3 days"."""
    whole = round(seconds)
    if whole < MINUTE:
        return f"{round(seconds, 1):g} s" if seconds < 10 else f"{whole} s"
    minutes = round(seconds / MINUTE)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        days, hours = divmod(hours, 24)
        return f"{days} days {hours} h" if hours else f"{days} days"
    if not hours:
        return f"{minutes} min"
    return f"{hours} h {minutes} min" if minutes else f"{hours} h"


def _seconds(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("true or false is not a duration; a rule is switched with `enabled`")
    return parse_duration(value) if isinstance(value, str) else value


Duration = Annotated[float, Field(ge=0, le=3650 * DAY), BeforeValidator(_seconds)]
"""Seconds. Written as a number of seconds, or like "30s", "5m", "2h" or "7d"."""


def is_duration(field: FieldInfo) -> bool:
    """Whether the setting is a `Duration`, perhaps an optional or a narrower one."""
    parts: list[Any] = [field.annotation, *field.metadata]
    while parts and get_args(Duration)[-1] not in parts:
        parts = [inner for part in parts for inner in get_args(part)]
    return bool(parts)


Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
"""Marks a choice of lower-case words as readable in any letter case."""


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Regex = AfterValidator(_compiles)
"""Marks a text as a regular expression."""

Port = Annotated[int, Field(ge=0, le=65535)]


class Section(BaseModel):
    """A table of the settings file. A field's docstring is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
    )


class UserError(Exception):
    """Something that the user can mend. The message names the cause and the way out."""
