"""Runs the board, and with it the data-source checks if there is a file of sources."""

import asyncio
from contextlib import AsyncExitStack

import structlog

from wakewatch.serving.http import is_loopback, serve
from wakewatch.settings import Settings
from wakewatch.web import gauges
from wakewatch.web.app import board_app
from wakewatch.web.board import Board
from wakewatch.web.token import configured_token, local_token

log = structlog.get_logger()


async def run(settings: Settings) -> None:
    """Serve until cancelled. The page is up at once, and says so while Kafka is not."""
    web = settings.web
    token = configured_token(web) or (local_token() if is_loopback(web.host) else None)
    board = Board(settings)
    gauges.watch(board)
    async with AsyncExitStack() as stack:
        jobs, routers = [board.follow], []
        if settings.datasources.file:
            from wakewatch.datasources.routes import routes
            from wakewatch.datasources.service import open_service

            service = await stack.enter_async_context(open_service(settings))
            jobs.append(service.run)
            routers.append(routes(service))
        app = board_app(board, token, routers)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(serve(app, web.host, web.port))
            for job in jobs:
                tasks.create_task(job())
            log.info("serving the board", url=web.address)
