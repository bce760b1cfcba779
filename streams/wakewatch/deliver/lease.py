"""One deliverer acts at a time. Any other stands by, and takes over when the first is gone.

The holder keeps rewriting one record of the delivery memory. A standby counts the reads in which
that record has not changed, so no two clocks are compared, and a broker outage is not mistaken
for the holder's death.
"""

import asyncio
import os
import socket
import time
from typing import Literal
from uuid import uuid4

import structlog

from wakewatch.deliver.memory import patiently
from wakewatch.deliver.records import Record
from wakewatch.kafka.store import Store

RENEW_EVERY = 2.0
READ_EVERY = 0.5
UNCHANGED_READS = 20

_KEY = "lease"
log = structlog.get_logger()


class Claim(Record):
    """The lease's record."""

    version: Literal[1] = 1
    token: str
    process: str
    time: float


class LeaseLost(Exception):
    """Another deliverer has taken over, or may have. What this one remembers is out of date."""


def claim_in(records: Store) -> Claim | None:
    """The lease as of the last read."""
    stored = records.values.get(_KEY)
    return Claim.model_validate_json(stored) if stored else None


class Lease:
    """This process's right to deliver."""

    def __init__(self, records: Store, token: str) -> None:
        self._records = records
        self._token = token

    @staticmethod
    def new_token() -> str:
        """A process keeps its token when it reconnects, and so need not wait for itself."""
        return uuid4().hex

    @property
    def is_ours(self) -> bool:
        """As of the last read."""
        claim = claim_in(self._records)
        return claim is not None and claim.token == self._token

    async def acquire(self) -> None:
        """Return once the lease is ours, and the memory is read to its end."""
        while True:
            await self._until_free()
            await self._write()
            await asyncio.sleep(READ_EVERY)  # of two that claim at once, the later wins
            await patiently(self._records.refresh)
            if self.is_ours:
                return

    async def confirm(self) -> None:
        """Read the memory to its end, and raise `LeaseLost` unless the lease is still ours."""
        await patiently(self._records.refresh)
        if not self.is_ours:
            raise LeaseLost

    async def keep(self) -> None:
        """Renew until cancelled."""
        while True:
            await asyncio.sleep(RENEW_EVERY)
            await self.confirm()
            confirmed = time.monotonic()
            await self._write()
            if time.monotonic() - confirmed > UNCHANGED_READS * READ_EVERY - 2 * RENEW_EVERY:
                raise LeaseLost  # a pause this long may have let the write bury another's claim

    async def release(self) -> None:
        """Let a standby take over at once."""
        await self._records.write({_KEY: None})

    async def _until_free(self) -> None:
        claim, unchanged = claim_in(self._records), 0
        if claim and not self.is_ours:
            log.warning("standing by until the active deliverer is gone", active=claim.process)
        while claim and not self.is_ours and unchanged < UNCHANGED_READS:
            await asyncio.sleep(READ_EVERY)
            await patiently(self._records.refresh)
            latest = claim_in(self._records)
            claim, unchanged = latest, unchanged + 1 if latest == claim else 0

    async def _write(self) -> None:
        process = f"process {os.getpid()} on {socket.gethostname()}"
        claim = Claim(token=self._token, process=process, time=time.time())
        await patiently(lambda: self._records.write({_KEY: claim.model_dump_json().encode()}))
