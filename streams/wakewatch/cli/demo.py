"""`wakewatch demo`."""

import asyncio
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated
from uuid import uuid4

import typer

from wakewatch.cli.options import run_service, settings_from
from wakewatch.serving.logs import configure_logs
from wakewatch.serving.terminal import console
from wakewatch.settings import Settings

app = typer.Typer()

_RECORDED = "Five minutes of a real Paperclip, with nine scripted agents."
_LIVE = "A simulated fleet, with the rules' waits cut to seconds."


@app.command()
def demo(
    live: Annotated[
        bool, typer.Option("--live", help="Keep a simulated fleet going, until Ctrl-C.")
    ] = False,
    wait: Annotated[
        bool | None,
        typer.Option(help="Keep the board up afterwards.", show_default="at a terminal"),
    ] = None,
    broker: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Use this Kafka, with topics of the demo's own."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="The board's port.", show_default="8470 if free"),
    ] = None,
) -> None:
    """Watch a worker on a real Kafka find the stuck agents of a recorded fleet.

    It starts a broker, a worker and the board, and leaves none of them, and no data, behind.
    """
    from wakewatch.kafka.broker import free_port
    from wakewatch.replay.demo.simulation import QUICK_RULES
    from wakewatch.replay.layout import paragraph

    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    console().print(paragraph(("wakewatch demo. ", "bold"), _LIVE if live else _RECORDED))
    stays = sys.stdin.isatty() and sys.stdout.isatty() if wait is None else wait
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        settings = stack.enter_context(_borrowed_kafka(broker) if broker else _own_kafka())
        settings = settings.changed(
            rules=QUICK_RULES if live else {},
            worker={"clock": "wall" if live else "events", "port": free_port()},
            web={"port": port or free_port(settings.web.port)},
        )
        run_service(_show(settings, live, stays))


@contextmanager
def _own_kafka() -> Iterator[Settings]:
    from wakewatch.kafka.broker import LocalBroker

    with TemporaryDirectory(prefix="wakewatch-demo-") as folder:
        kafka = LocalBroker(Path(folder))
        print(f"Starting Apache Kafka at {kafka.address}.", flush=True)
        try:
            kafka.start()
            yield Settings().changed(kafka={"broker": kafka.address, "partitions": 2})
        finally:
            kafka.kill()


@contextmanager
def _borrowed_kafka(broker: str) -> Iterator[Settings]:
    """Of the user's settings only `[kafka]` is taken, for its credentials."""
    from wakewatch.replay.demo.cleanup import delete_topics

    theirs = settings_from(None, broker).kafka
    own = {"prefix": f"{theirs.prefix[:80]}demo-{uuid4().hex[:8]}.", "partitions": 2}
    settings = Settings(kafka=theirs).changed(kafka=own)
    try:
        yield settings
    finally:
        asyncio.run(delete_topics(settings.kafka))


async def _show(settings: Settings, live: bool, stays: bool) -> None:
    from wakewatch.kafka.topics import ensure_topics
    from wakewatch.replay.demo import live as simulated
    from wakewatch.replay.demo import recorded
    from wakewatch.replay.layout import paragraph
    from wakewatch.runtime import worker
    from wakewatch.web import server
    from wakewatch_schemas import topics

    configure_logs(logging.WARNING)
    out = console()
    board = ("The board is at ", (settings.web.address, "bold"))
    await ensure_topics(settings.kafka, topics.INPUTS)
    async with asyncio.TaskGroup() as tasks:
        parts = [tasks.create_task(part.run(settings)) for part in (worker, server)]
        out.print(paragraph("Starting a worker. ", *board))
        if live:
            out.print(paragraph("The first escalations come within a minute. Ctrl-C ends it."), "")
            await simulated.play(settings, out)
        await recorded.play(settings, out)
        if stays:
            out.print("", paragraph(*board, " until you press Ctrl-C."))
            await asyncio.Future()
        for part in parts:
            part.cancel()
