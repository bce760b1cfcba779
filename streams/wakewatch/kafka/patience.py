"""Calls to Kafka that wait for a broker to come back."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import structlog
from aiokafka.errors import KafkaError, KafkaTimeoutError

log = structlog.get_logger()
_Result = TypeVar("_Result")


async def patiently(call: Callable[[], Awaitable[_Result]]) -> _Result:
    """Ride out a broker's absence in place, so that nothing unsaved is lost to a reconnection."""
    while True:
        try:
            return await call()
        except KafkaError as error:
            if not (error.retriable or isinstance(error, KafkaTimeoutError)):
                raise
            log.warning("waiting for Kafka", error=type(error).__name__)
            await asyncio.sleep(2)
