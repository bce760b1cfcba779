"""Precision and reach of session triage, on the traces' last messages and on the hard cases.

    python -m benchmarks.triage [--traces DIR] [--misses]

Every session is idle, and has been for longer than its threshold. A verdict is right only if it
equals the label, so settling an `unclear` ending is a mistake.
"""

import argparse
import json
from collections import defaultdict
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import yaml

from wakewatch.verdicts.triage import triage

DATA = Path(__file__).parent / "data"
TRACES = Path(__file__).parents[2] / "shared" / "traces"
WHOLE_SETS = [
    ("written to break the rules", "tuning", "tuned_endings.yaml"),
    ("written to break the rules", "tuning", "adversarial_endings.yaml"),
    ("every role", "tuning", "role_endings.yaml"),
    ("every role", "sealed", "sealed_endings.yaml"),
]


class Case(NamedTuple):
    part: str
    label: str
    session: dict


def session(messages, tag=""):
    return {
        "session_id": "s",
        "title": f"[{tag}] Some work" if tag else "Some work",
        "tag": tag or None,
        "status": "idle",
        "last_active_ms": 1_772_442_000_000,
        "collected_at_ms": 1_772_445_600_000,
        "idle_threshold_minutes": 15,
        "messages": messages,
    }


def spoken(*texts):
    return [
        {
            "role": "user" if it.startswith("user: ") else "assistant",
            "text": it.removeprefix("user: "),
        }
        for it in texts
    ]


def part_of(name):
    return "held out" if int(sha256(name.encode()).hexdigest(), 16) % 3 == 0 else "tuning"


def hard_cases(name="hard_endings.yaml"):
    for label, tags in yaml.safe_load((DATA / name).read_text("utf-8")).items():
        for tag, cases in tags.items():
            for case in cases:
                texts = [case] if isinstance(case, str) else case
                yield Case(part_of(tag + "".join(texts)), label, session(spoken(*texts), tag))


def trace_cases(folder):
    labelled = yaml.safe_load((DATA / "trace_endings.yaml").read_text("utf-8"))
    labels = {
        (source, run): label
        for label, sources in labelled.items()
        for source, runs in sources.items()
        for run in runs
    }
    for path in sorted(folder.glob("*.jsonl")):
        for run in map(json.loads, path.read_text("utf-8").splitlines()):
            label = labels.get((run["source"], run["run"]), "open")
            yield Case(part_of(run["run"]), label, session(run["last_messages"]))


def score(cases, tier):
    """For each verdict: how many were right, how many were given, and how many were due."""
    verdicts = [(triage(case.session, tier=tier)["verdict"], case.label) for case in cases]
    return {
        kind: (
            sum(verdict == label == kind for verdict, label in verdicts),
            sum(verdict == kind for verdict, _ in verdicts),
            sum(label == kind for _, label in verdicts),
        )
        for kind in ("finished", "errored")
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, default=TRACES)
    parser.add_argument("--misses", action="store_true", help="list those of the tuning part")
    options = parser.parse_args()
    groups = defaultdict(list)
    for name, cases in [("hard cases", hard_cases()), ("traces", trace_cases(options.traces))]:
        for case in cases:
            groups[name, case.part].append(case)
    for name, part, file in WHOLE_SETS:
        groups[name, part].extend(hard_cases(file))
    if options.misses:
        for case in (it for key, cases in groups.items() if key[1] == "tuning" for it in cases):
            answer = triage(case.session)
            due = case.label if case.label in ("finished", "errored") else "escalate"
            if answer["verdict"] != due:
                print(case.label, repr(case.session["messages"][-1]["text"][-160:]), answer)
        return
    print("| set | part | sessions | tier | `finished` right | found | `errored` right | found |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for (name, part), cases in sorted(groups.items()):
        for tier in (1, 2):
            cells = [
                f"{right} of {given} | {right} of {due}"
                for right, given, due in score(cases, tier).values()
            ]
            print(f"| {name} | {part} | {len(cases)} | {tier} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
