"""When an issue is judged must not show: every answer that time can change has its timer."""

import random
from datetime import timedelta

import pytest
from hypothesis import given

from tests.core.test_properties import EAGER, history, quick, restored, seeds
from tests.plugins import counting_rules
from wakewatch.core import IssueStage, Watchdog
from wakewatch.core.issues import key_of
from wakewatch.settings import Settings
from wakewatch_schemas import ClockTick, from_mapping
from wakewatch_schemas.events import order_of

RULES = EAGER.model_dump(include={"rules"}, exclude_unset=True)["rules"]
TIMED = {name: {"high_after": 3600} for name in ("plain", "limit")}
COUNTED = ["plain", "limit", "other_limit", "fresh", "symptom", "at_rest"]


def settings_of(variant):
    """They differ only for a fleet that has no issues."""
    elsewhere = {"elsewhere": {"churn": {"runs": 7 + variant}}}
    tables = {"plugins": [counting_rules.__name__], "rules": RULES | TIMED, "fleets": elsewhere}
    return Settings.of(tables)


SETTINGS = [settings_of(0), settings_of(1)]


def story(seed):
    """A short history with long pauses, some of it for the plugin's rules."""
    draw, events, later = random.Random(seed), [], timedelta()
    names = draw.sample(COUNTED, draw.randint(0, 3))
    for event in history(seed, length=draw.randint(5, 80)):
        later += timedelta(seconds=draw.choices([1, 4000, 90_000], [30, 4, 1])[0])
        events.append(event.model_copy(update={"time": event.time + later}))
        if names and draw.random() < 0.3:
            kind = f"x.{draw.choice(names)}" + draw.choices(["", ".reset", ".break"], [30, 8, 1])[0]
            about = {"id": f"x{event.id}", "time": events[-1].time, "issue_id": "A"}
            events.append(from_mapping({"type": kind} | about))
    return sorted(events, key=order_of)


def judge_all(watchdog, stored):
    for issue in "ABCDEF":
        watchdog.issues.fire(watchdog.issues.clock, key_of("default", issue))


def change_settings(watchdog, stored):
    """Not the fleet stage's: a new look there may find a hold lifted up to 15 minutes sooner."""
    stored["settings"] = settings = SETTINGS[stored.get("settings") is not SETTINGS[1]]
    records = stored.setdefault("records", {})
    records |= watchdog.issues.take_changes().records
    watchdog.issues = restored(IssueStage, records, watchdog.issues.clock, settings)


def told(seed, meddle):
    events, draw = story(seed), random.Random(seed)
    watchdog, stored, outputs = Watchdog(SETTINGS[0]), {}, []
    times = [event.time for event in events[1:]] + [events[-1].time + timedelta(days=2)]
    for event, until in zip(events, times, strict=True):
        outputs += watchdog.feed(event)
        if until > event.time and draw.random() < 0.5:
            part = draw.choice([0.01, 0.1, 0.9]) * draw.random()
            outputs += watchdog.feed(ClockTick(time=event.time + (until - event.time) * part))
            meddle(watchdog, stored)
    outputs += watchdog.finish(times[-1].timestamp())
    said = [
        (it.time, it.issue_id or "", it.type, getattr(it, "resolution", None) or it.severity)
        for it in outputs
        if it.type.startswith("escalation")
    ]
    return sorted(said), [watchdog.delays("default", issue)[1] for issue in "ABCDEF"]


@pytest.mark.parametrize("meddle", [judge_all, change_settings])
@quick
@given(seeds)
def test_no_escalation_and_no_reason_for_waiting_depends_on_it(meddle, seed):
    assert told(seed, meddle) == told(seed, lambda *_: None)
