"""The board's metrics. Its gauges cover the whole fleet, however many workers there are."""

from prometheus_client import Counter, Gauge

FRESH = Gauge(
    "wakewatch_board_fresh",
    "1 while the board's picture is current. At 0, its other gauges are the last known.",
)
ISSUES = Gauge("wakewatch_board_issues", "Issues in each state, over all workers.", ["state"])
SPEND = Gauge(
    "wakewatch_board_spend_without_progress_usd",
    "What the issues in each state have spent since their last progress, in dollars.",
    ["state"],
)
TOKENS = Gauge(
    "wakewatch_board_tokens_without_progress",
    "The tokens that the issues in each state have used since their last progress.",
    ["state"],
)
INCIDENTS = Gauge(
    "wakewatch_board_open_incidents",
    "Open incidents, by severity and by whether they are unseen, acknowledged or silenced.",
    ["severity", "attention"],
)
SILENCES = Gauge("wakewatch_board_silences", "Silences in force.")
KILL_SWITCH = Gauge("wakewatch_board_kill_switch", "1 while the supervisor's kill switch is on.")
UNREADABLE = Counter(
    "wakewatch_board_unreadable_records",
    "Records that the board could not read, and passed over.",
    ["topic"],
)
