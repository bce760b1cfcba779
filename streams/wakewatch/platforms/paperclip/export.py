"""Reads a folder of exported tables: `issues.jsonl`, `heartbeat_runs.jsonl` and so on."""

import gzip
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TextIO, TypeVar

from pydantic import ValidationError

from wakewatch.platforms.paperclip.facts import LOG_DELAY
from wakewatch.platforms.paperclip.mapping import Mapping
from wakewatch.platforms.paperclip.memory import CompanyMemory
from wakewatch.platforms.paperclip.rows import (
    Activity,
    Agent,
    Cost,
    Issue,
    Row,
    Rows,
    Run,
    Wake,
    fleet_of,
)
from wakewatch.settings import UserError
from wakewatch_schemas import Event
from wakewatch_schemas.decoding import Rejected, parse_json
from wakewatch_schemas.events import order_of
from wakewatch_schemas.fields import EARLIEST, LATEST
from wakewatch_schemas.text import open_text

Complain = Callable[[str], None]
R = TypeVar("R", bound=Row)

_TABLES: dict[str, type[Row]] = {
    "issues": Issue,
    "agents": Agent,
    "wakes": Wake,
    "runs": Run,
    "activity": Activity,
    "costs": Cost,
}
_OPTIONAL = (Agent, Cost)
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".jsonl.gz", ".ndjson.gz", ".json.gz")


def convert(folder: Path, site: str, complain: Complain) -> list[Event]:
    """The events of every company in the folder, in order. A bad row is told of and left out."""
    files = _files_in(folder)
    companies: dict[str, Rows] = defaultdict(lambda: Rows("", EARLIEST, LATEST - LOG_DELAY))
    for name, model in _TABLES.items():
        for row in _rows_in(files[model], model, complain) if model in files else ():
            getattr(companies[row.company_id], name).append(row)
    events: list[Event] = []
    for company_id, rows in companies.items():
        if rows.runs and not rows.issues:
            complain(f"{files[Issue]}: no issue of company {company_id}, so its runs are left out")
        identifiers = (row.identifier for row in rows.issues if row.identifier)
        rows.fleet = fleet_of(company_id, next(identifiers, None))
        events += chain.from_iterable(Mapping(CompanyMemory(rows.fleet, EARLIEST), site).read(rows))
    return sorted(events, key=order_of)


def is_table(path: Path) -> bool:
    """Whether this is the one table that marks its folder as an export."""
    return path.name.lower() in (Run.table + suffix for suffix in _SUFFIXES)


def _files_in(folder: Path) -> dict[type[Row], Path]:
    try:
        present = {path.name.lower(): path for path in folder.iterdir()}
    except OSError as error:
        raise UserError(f"cannot read the folder {folder}: {error.strerror}") from None
    files = {
        model: present[model.table + suffix]
        for suffix in reversed(_SUFFIXES)
        for model in _TABLES.values()
        if model.table + suffix in present
    }
    if missing := [it.table for it in _TABLES.values() if it not in (*files, *_OPTIONAL)]:
        raise UserError(
            f"{folder} has no {', '.join(f'{table}.jsonl' for table in missing)}. Export each "
            "table with: psql URL -Atc 'select row_to_json(t) from TABLE t' > TABLE.jsonl"
        )
    return files


def _rows_in(path: Path, model: type[R], complain: Complain) -> Iterator[R]:
    for place, fields in _objects_in(path, complain):
        try:
            yield model.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            column = ".".join(map(str, problem["loc"])) or "the row"
            cause = "is missing" if problem["type"] == "missing" else f"is wrong: {problem['msg']}"
            complain(f"{path}:{place}: {column} {cause}")


def _objects_in(path: Path, complain: Complain) -> Iterator[tuple[str, Any]]:
    """Each line's object. The file may instead be one JSON array, as database tools export."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as raw:
            text = open_text(raw, "replace")
            if (array := _as_array(text)) is not None:
                yield from ((f"item {number}", item) for number, item in enumerate(array, 1))
                return
            text.seek(0)
            for number, line in enumerate(text, 1):
                try:
                    if content := line.strip().removesuffix(","):
                        yield str(number), parse_json(content.encode())
                except Rejected as error:
                    complain(f"{path}:{number}: not JSON: {error.detail}")
    except (OSError, EOFError) as error:
        raise UserError(f"cannot read {path}: {error}") from None


def _as_array(text: TextIO) -> list[Any] | None:
    if (start := text.read(1024)).lstrip().startswith("["):
        with suppress(Rejected):
            return list(parse_json((start + text.read()).encode()))
    return None
