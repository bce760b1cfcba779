"""Every labelled scenario: each incident once and in time, and no other."""

import json
from datetime import datetime
from pathlib import Path

import pytest

from wakewatch.core import Watchdog
from wakewatch.settings import Settings
from wakewatch_schemas import decode
from wakewatch_schemas.events import order_of

LABELS = sorted((Path(__file__).parent.parent / "scenarios").glob("*.json"))
FLEET = None


@pytest.mark.parametrize("path", LABELS, ids=lambda path: path.stem)
def test_scenario(path):
    label = json.loads(path.read_text())
    events = sorted(map(decode, path.with_suffix(".jsonl").read_bytes().splitlines()), key=order_of)
    watchdog = Watchdog(Settings())
    outputs = [output for event in events for output in watchdog.feed(event)]
    outputs += watchdog.finish(datetime.fromisoformat(label["until"]).timestamp())
    first = {}
    for output in outputs:
        if output.type == "escalation.raised":
            first.setdefault(output.incident_id, output)

    wanted = label.get("stuck", {}) | ({FLEET: label["outage"]} if "outage" in label else {})
    assert sorted((it.issue_id for it in first.values()), key=str) == sorted(wanted, key=str)
    for raised in first.values():
        start, end = (datetime.fromisoformat(wanted[raised.issue_id][it]) for it in ("from", "by"))
        assert start <= raised.time <= end
