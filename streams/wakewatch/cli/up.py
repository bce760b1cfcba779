"""`wakewatch up`: every part that is configured, in one process."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated

import structlog
import typer

from wakewatch.cli.options import Broker, Config, run_service, settings_from
from wakewatch.settings import Settings, UserError

app = typer.Typer()
log = structlog.get_logger()

Run = Callable[[Settings], Awaitable[None]]

RESTART_AFTER = 5.0
PARTS: dict[str, tuple[str, Callable[[Settings], object]]] = {
    "worker": ("runtime.worker", lambda _: True),
    "board": ("web.server", lambda _: True),
    "deliver": ("cli.deliver", lambda it: it.deliver.endpoints or it.paperclip.hand_off_to),
    "paperclip follow": ("platforms.paperclip.follow", lambda it: it.paperclip.database_url),
    "opencode follow": ("platforms.opencode.follow", lambda it: it.opencode.url),
    "ingest": ("cli.ingest", lambda it: it.ingest.enabled),
    "model": ("models.service", lambda it: it.model.base_url),
}
"""Each part's module, which has its `run`, and what in the settings calls for it."""


@app.command()
def up(
    config: Config = None,
    broker: Broker = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The local broker's port.")] = 9092,
    directory: Annotated[
        Path | None,
        typer.Option(
            "--dir", help="The local broker's data.", show_default="~/.local/share/wakewatch/kafka"
        ),
    ] = None,
) -> None:
    """Run everything that is configured, until Ctrl-C.

    If no broker is named, this starts a local Apache Kafka, and keeps its data across restarts.
    """
    from wakewatch.kafka.broker import LocalBroker, default_directory

    settings = settings_from(config, broker)
    parts: dict[str, Run] = {
        name: import_module(f"wakewatch.{module}").run
        for name, (module, is_configured) in PARTS.items()
        if is_configured(settings)
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        check_broker = None
        if not settings.kafka.broker:
            local = LocalBroker(directory or default_directory(), port)
            print(f"Starting Kafka at {local.address}, in {local.directory}", flush=True)
            check_broker = stack.enter_context(local).check
            settings = settings.changed(kafka={"broker": local.address})
        print(f"Running: {', '.join(parts)}. The board is at {settings.web.address}", flush=True)
        if "deliver" not in parts:
            print("No destination is configured, so escalations reach the board only.", flush=True)
        run_service(run_together(parts, settings, check_broker))


async def run_together(
    parts: dict[str, Run], settings: Settings, check_broker: Callable[[], None] | None = None
) -> None:
    """Run until cancelled. What the user must mend ends them all; any other crash, none."""
    async with asyncio.TaskGroup() as tasks:
        for name, run in parts.items():
            tasks.create_task(_keep_running(name, run, settings))
        while check_broker:
            check_broker()
            await asyncio.sleep(1)


async def _keep_running(name: str, run: Run, settings: Settings) -> None:
    while True:
        try:
            await run(settings)
        except* UserError as errors:
            raise UserError(f"{name}: {_first(errors)}") from None
        except* Exception:
            log.exception("a part has crashed", part=name)
        if (task := asyncio.current_task()) and task.cancelling():
            return
        log.warning("starting a part again", part=name, after_seconds=RESTART_AFTER)
        await asyncio.sleep(RESTART_AFTER)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
