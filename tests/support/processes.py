"""Running the real command line, and waiting for what it does."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

from wakewatch.kafka.broker import free_port as free_port

WAKEWATCH = [sys.executable, "-m", "wakewatch"]


def environment(settings=None, **more):
    """The variables that point a command at the same broker and topics as the settings."""
    kafka = settings.kafka.model_dump(exclude_unset=True) if settings else {}
    ours = {f"WAKEWATCH_KAFKA__{key.upper()}": str(value) for key, value in kafka.items()}
    return os.environ | ours | more


def wakewatch(*arguments, env=None, **options):
    """Run a command to its end."""
    command = [*WAKEWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=env, **options)


@contextmanager
def running(command, **options):
    """A process that is stopped when the block ends."""
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def eventually(check, timeout=90, what="the condition"):
    """The first truthy result of `check()`."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.1)
    return result
