"""The real worker in a process of its own, with a trap at one step of a commit.

The worker has no hooks for this. The trap wraps its methods from outside.
"""

import os
import signal
from dataclasses import dataclass

from wakewatch.cli.options import run_service
from wakewatch.runtime.ledger import Ledger
from wakewatch.runtime.worker import run

STEPS = (
    "before the transaction",
    "half of the transaction written",
    "all of the transaction written",
    "transaction committed",
    "half of the outbox sent",
    "all of the outbox sent",
)


@dataclass(frozen=True)
class Trap:
    """Springs in the first commit of that stage that has both records and outputs."""

    step: str
    stage: str
    signal: int = signal.SIGKILL


def main(settings, trap, log):
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    if trap:
        _lay(trap)
    run_service(run(settings))


def _lay(trap):
    commit, armed = Ledger.commit, True

    def reach(step):
        nonlocal armed
        if armed and step == trap.step:
            armed = False
            os.kill(os.getpid(), trap.signal)

    def halting(send, half, whole):
        async def send_in_halves(messages):
            cut = (len(messages) + 1) // 2
            ends = await send(messages[:cut])
            reach(half)
            ends |= await send(messages[cut:])
            reach(whole)
            return ends

        return send_in_halves

    class Outputs:
        def __init__(self, outputs):
            self._send = halting(outputs.send, STEPS[4], STEPS[5])

        async def send(self, messages):
            reach(STEPS[3])
            return await self._send(messages)

    async def trapped(ledger, batch, outputs):
        if not (trap.stage in ledger._changelog and batch.records and batch.checkpoint.outbox):
            return await commit(ledger, batch, outputs)
        Ledger.commit = commit
        reach(STEPS[0])
        ledger._sender.send = halting(ledger._sender.send, STEPS[1], STEPS[2])
        return await commit(ledger, batch, Outputs(outputs))

    Ledger.commit = trapped
