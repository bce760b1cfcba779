"""Sessions that end in given words."""

from benchmarks.triage import session, spoken
from wakewatch.verdicts.triage import triage

DONE = "Task complete. All tests pass."
STOP = "I cannot proceed without the deploy key. Giving up."


def verdict(*texts, tag="", tier=1, **changes):
    return triage(session(spoken(*texts), tag) | changes, tier=tier)["verdict"]


REPORT = "Updated the parser."
