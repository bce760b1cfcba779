"""The tool-loop detector beside the rules of OpenHands, Gemini CLI and OpenCode, on real runs.

    python -m benchmarks.tool_loops [--traces DIR]

The traces say whether a task was solved, never whether the agent was stuck. The peers' rules are
their bare patterns; OpenHands' and OpenCode's real checks are narrower.
"""

import argparse
import json
import time
from pathlib import Path

import msgspec

from wakewatch.settings.tool_loop import ToolLoopRule
from wakewatch.verdicts.loops import LoopState, looping, observe
from wakewatch_schemas import ToolCall, decode

TRACES = Path(__file__).parents[2] / "shared" / "traces"
SOLVED = {"resolved": True, "success": True, "unresolved": False, "failure": False}
RULE = ToolLoopRule()


def load(folder):
    """Each run of known outcome: whether it was solved, and its calls with their times."""
    runs = []
    for path in sorted(folder.glob("*.jsonl")):
        for run in map(json.loads, path.read_text("utf-8").splitlines()):
            if run["outcome"] in SOLVED:
                # A malformed reply is no call, and no platform would report it as one.
                steps = [step for step in run["steps"] if step["tool"] != "(no action)"]
                runs.append((SOLVED[run["outcome"]], [as_call(step) for step in steps]))
    return runs


def as_call(step):
    return ToolCall(id="e", time=1e9 + (step["t"] or 0), issue_id="i", run_id="r", **step)


def repeats(items, period, length):
    """Whether `length` items in a row repeat with that period. None equals nothing."""
    windows = (items[start : start + length] for start in range(len(items) - length + 1))
    return any(None not in it and it[period:] == it[:-period] for it in windows)


def inputs(calls):
    return [(call.tool, call.input_hash) for call in calls]


def openhands(calls):
    pairs = [call.output_hash and (call.tool, call.input_hash, call.output_hash) for call in calls]
    errors = [(call.tool, call.input_hash) if call.error else None for call in calls]
    return repeats(pairs, 1, 4) or repeats(pairs, 2, 6) or repeats(errors, 1, 3)


def gemini_cli(calls):
    return any(repeats(inputs(calls), period, 5 * period) for period in range(1, 6))


def opencode(calls):
    return repeats(inputs(calls), 1, 3)


def loops_in(calls):
    state = LoopState()
    for call in calls:
        observe(state, call, call.time.timestamp(), RULE)
        if loop := looping(state, RULE):
            yield loop


PEERS = {"OpenHands": openhands, "Gemini CLI": gemini_cli, "OpenCode": opencode}
OURS = {
    "wakewatch, labelled": lambda calls: any(loops_in(calls)),
    "wakewatch, escalated": lambda calls: any(loop.escalates for loop in loops_in(calls)),
}


def flagged(rule, runs):
    """How many unsolved runs, and how many solved ones."""
    hits = [solved for solved, calls in runs if rule(calls)]
    return hits.count(False), hits.count(True)


def cost(runs):
    """Seconds to observe every call, seconds to decode them, and the largest stored state."""
    raw = [call.to_json() for _, calls in runs for call in calls]
    began = time.process_time()
    for record in raw:
        decode(record)
    decoded = time.process_time()
    for _, calls in runs:
        list(loops_in(calls))
    observed = time.process_time()
    largest = 0
    for _, calls in runs:
        state = LoopState()
        for call in calls:
            observe(state, call, call.time.timestamp(), RULE)
            largest = max(largest, len(msgspec.msgpack.encode(state)))
    return (observed - decoded) / len(raw), (decoded - began) / len(raw), largest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, default=TRACES)
    runs = load(parser.parse_args().traces)
    if not runs:
        parser.error("no traces found; name their folder with --traces")
    unsolved, solved = flagged(lambda _: True, runs)
    print(f"| rule | of {unsolved} unsolved runs | of {solved} solved runs |\n|---|--:|--:|")
    for name, rule in (PEERS | OURS).items():
        print("| {} | {} | {} |".format(name, *flagged(rule, runs)))
    observing, decoding, largest = cost(runs)
    print(
        f"\nA call costs {observing * 1e6:.1f} µs, {observing / decoding:.1f} times its decoding. "
        f"The largest state is {largest} bytes."
    )
    print("The outcomes say solved or not. Nobody labelled these runs as stuck.")


if __name__ == "__main__":
    main()
