"""Measure a worker's speed on a real Kafka. docs/performance.md gives the method.

The status is 1 if a target is missed or a contender's outputs are not replay's.
"""

import argparse
import gc
import logging
import os
import platform
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.backlog import WrongOutputs
from benchmarks.speed.parts import PARTS, SMALL, Run, Size, markdown
from benchmarks.speed.throughput import CONTENDERS
from wakewatch.kafka.broker import LocalBroker
from wakewatch.settings import UserError


def main() -> int:
    options = _options()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)  # it warns of each retry
    print(f"Python {platform.python_version()} on {os.cpu_count()} cores of {platform.machine()}")
    with ExitStack() as cleanup:

        @cache
        def broker() -> str:
            if options.broker != "local":
                return options.broker
            folder = cleanup.enter_context(TemporaryDirectory(prefix="wakewatch-kafka-"))
            return cleanup.enter_context(LocalBroker(Path(folder))).address

        size = SMALL if options.small else Size()
        run = Run(
            broker, replace(size, live_rate=options.rate or size.live_rate), options.contenders
        )
        # This process holds whole workloads. A search of them for cycles takes half a second,
        # which would count as a worker's delay, so it is done only between the parts.
        gc.disable()
        for part in map(PARTS.__getitem__, options.parts):
            gc.collect()
            print(f"\n## {part.__doc__}\n", flush=True)
            print(markdown(list(part(run))), flush=True)
    return int(run.missed > 0 and not options.small)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; else all")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rate", type=int, help="events a second for latency; else 5000")
    parser.add_argument("--small", action="store_true", help="only show that it all runs")
    parser.add_argument(
        "--broker",
        default=os.environ.get("WAKEWATCH_TEST_BROKER") or "local",
        help="HOST:PORT; else WAKEWATCH_TEST_BROKER; else a local broker is started",
    )
    options = parser.parse_args()
    options.parts = options.parts or list(PARTS)
    if unknown := [part for part in options.parts if part not in PARTS]:
        parser.error(f"no part is called {unknown[0]!r}; choose from {', '.join(PARTS)}")
    if options.rate is not None and options.rate < 1:
        parser.error("--rate must be 1 or more")
    needs_quix = "throughput" in options.parts and "quix" in options.contenders
    if needs_quix and not find_spec("quixstreams"):
        parser.error("Quix Streams is not installed; run `make bench`, or name other --contenders")
    return options


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (UserError, WrongOutputs) as error:
        sys.exit(f"error: {error}")
