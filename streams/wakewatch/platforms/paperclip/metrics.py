"""The metrics of the follower and of the Paperclip destination."""

from prometheus_client import Counter, Gauge, Histogram

EVENTS = Counter(
    "wakewatch_paperclip_events", "Events published from Paperclip's tables.", ["type"]
)
LAST_READ = Gauge(
    "wakewatch_paperclip_last_read_timestamp_seconds",
    "When the follower had last published everything in Paperclip's database.",
)
READ_SECONDS = Histogram(
    "wakewatch_paperclip_read_seconds", "Time taken by the queries of one reading of one company."
)
ERRORS = Counter(
    "wakewatch_paperclip_errors",
    "Failures of the follower, by what failed: `database`, `kafka`, `row` or `git`.",
    ["part"],
)
HAND_OFFS = Counter(
    "wakewatch_paperclip_hand_offs",
    "Hand-offs, by how they ended: `held`, `held_after_pause` or `taken_back`.",
    ["result"],
)
