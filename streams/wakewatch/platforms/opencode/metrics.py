"""Every metric of the OpenCode follower."""

from prometheus_client import Counter, Gauge

EVENTS = Counter(
    "wakewatch_opencode_events", "Events published from OpenCode's sessions, by type.", ["type"]
)
ERRORS = Counter(
    "wakewatch_opencode_errors",
    "Looks that failed and will be made again, by what failed: server, session or kafka.",
    ["part"],
)
LAST_READ = Gauge(
    "wakewatch_opencode_last_read_timestamp_seconds", "When the server was last read in full."
)
OPEN_TURNS = Gauge("wakewatch_opencode_open_turns", "Sessions that are in the middle of a turn.")
