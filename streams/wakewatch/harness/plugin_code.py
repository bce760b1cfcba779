"""Calling a plugin's code, so that whatever it raises is an ordinary error with no secret in it."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from pydantic import SecretStr

from wakewatch.serving.retrying import errors_in
from wakewatch.serving.terminal import masked, printable
from wakewatch.settings import UserError
from wakewatch.settings.base import Section
from wakewatch.settings.plugins import spell_error


class PluginError(UserError):
    """What a plugin raised, and on which line."""


@contextmanager
def plugin_code(table: Section, but: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Turn what the block raises, `but` those kinds, into `PluginError`. So too `sys.exit`."""
    try:
        yield
    except but:
        raise
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if isinstance(error, asyncio.CancelledError) and _is_shutdown():
            raise
        raise PluginError(spell_error(errors_in(error)[0], partial(shown, table))) from None


def shown(table: Section, text: object) -> str:
    """The text on one line, without any `SecretStr` of that table."""
    return printable(masked(str(text), _secrets_in(table.model_dump())))


def _secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value().strip()
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _secrets_in(inner)


def _is_shutdown() -> bool:
    task = asyncio.current_task()
    return task is None or task.cancelling() > 0
