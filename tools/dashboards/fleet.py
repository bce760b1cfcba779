"""The fleet dashboard: what is stuck, why, what it has cost, and what was done about it."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from tools.dashboards.panels import Panel, added, bars, by_state, figure, lines, page

_STUCK = '{state=~"zombie|stalled"}'
_NO_SOURCES = "No data sources"


def fleet() -> Dashboard:
    """For whoever looks after the agents."""
    return page(
        "fleet",
        "What is stuck, why, what it has cost, and what was done about it.",
        {
            "Now": [_now()],
            "Issues and escalations": [_states(), _escalations()],
            "Spend without progress": [_spend()],
            "Supervisor": [_supervisor()],
            "Data sources": [_data_sources()],
        },
    )


def _known(series: str, by: str = "state") -> str:
    """A board's gauge while it is current, so that stale data is a gap and not an all-clear."""
    return f"max by ({by}) ({series} and on (job, instance) wakewatch_board_fresh == 1)"


def _now() -> list[Panel]:
    unseen = _known('wakewatch_board_open_incidents{attention="unseen"}', "severity")
    return [
        figure(
            "Picture",
            "Whether these figures can be believed. If not, see the processor dashboard.",
            "max(wakewatch_board_fresh) or vector(-1)",
            words={1: ("Current", "green"), 0: ("Stale", "red"), -1: ("No board", "red")},
        ),
        figure(
            "Zombie",
            "Issues that are busy on paper, and getting nowhere.",
            _known('wakewatch_board_issues{state="zombie"}'),
            bad_from=1,
        ),
        figure(
            "Stalled",
            "Issues that should move and do not.",
            _known('wakewatch_board_issues{state="stalled"}'),
            bad_from=1,
        ),
        figure(
            "Unseen incidents",
            "Open incidents that nobody has acknowledged or silenced.",
            f"sum({unseen})",
            bad_from=1,
        ),
        figure(
            "Spent while stuck",
            "What zombie and stalled issues have spent since their last progress.",
            f"sum({_known('wakewatch_board_spend_without_progress_usd' + _STUCK)})",
            unit="currencyUSD",
        ),
        figure(
            "Kill switch",
            "While it is on, none of the supervisor's commands is carried out.",
            _known("wakewatch_board_kill_switch"),
            words={0: ("Off", "text"), 1: ("On", "orange")},
        ),
    ]


def _states() -> list[Panel]:
    return [
        by_state(
            "Issues by state",
            "Open issues that an agent owns. A gap means that nothing was known.",
            _known('wakewatch_board_issues{state!="untracked"}'),
        ),
        lines(
            "Open incidents by cause",
            "Raised and not yet resolved.",
            {"{{cause}}": "sum by (cause) (wakewatch_open_incidents) > 0"},
            stacked=True,
            empty="None reported",
        ),
    ]


def _escalations() -> list[Panel]:
    return [
        bars(
            "Escalations by cause",
            "An incident counts again when it rises to high or to a hand-off.",
            {"{{cause}}": added("wakewatch_escalations_total", "cause")},
        ),
        bars(
            "Resolutions",
            "How incidents ended.",
            {"{{resolution}}": added("wakewatch_resolutions_total", "resolution")},
        ),
        bars(
            "Deliveries",
            "What became of each notice. A dry run reaches nobody.",
            {
                "{{destination}}: {{outcome}}": added(
                    'wakewatch_deliveries_total{outcome!="repeated"}', "destination, outcome"
                )
            },
        ),
    ]


def _spend() -> list[Panel]:
    return [
        by_state(
            "Dollars since the last progress",
            "By the issues now in each state. It falls when one makes progress or is closed.",
            _known('wakewatch_board_spend_without_progress_usd{state!="untracked"}'),
            unit="currencyUSD",
        ),
        by_state(
            "Tokens since the last progress",
            "The same in tokens, since use on a subscription costs $0.",
            _known('wakewatch_board_tokens_without_progress{state!="untracked"}'),
        ),
    ]


def _supervisor() -> list[Panel]:
    last_pass = "max(wakewatch_supervisor_last_pass_timestamp_seconds > 0)"
    return [
        bars(
            "Decisions",
            "Each line of the audit, a decision to do nothing included.",
            {"{{decision}}": added("wakewatch_supervisor_decisions_total", "decision")},
        ),
        bars(
            "Commands",
            "What the supervisor asked of a platform, or in a dry run would have asked.",
            {
                "{{type}} (dry run: {{dry_run}})": added(
                    "wakewatch_supervisor_commands_total", "type, dry_run"
                )
            },
        ),
        lines(
            "Time since the last pass",
            "A sawtooth of about supervisor.interval. A steady climb means that it has stopped.",
            {"supervisor": f"time() - {last_pass}"},
            unit="s",
        ),
    ]


def _data_sources() -> list[Panel]:
    answers = "sum by (source, le) (rate(wakewatch_datasource_latency_seconds_bucket[1h]))"
    return [
        lines(
            "Sources by state",
            "A state changes only after several checks agree.",
            {"{{status}}": "sum by (status) (wakewatch_datasource_state) > 0"},
            stacked=True,
            empty=_NO_SOURCES,
        ),
        bars(
            "Bad checks",
            "Checks with any result but healthy.",
            {
                "{{source}}: {{status}}": added(
                    'wakewatch_datasource_checks_total{status!="healthy"}', "source, status"
                )
            },
        ),
        lines(
            "Slowest sources",
            "The 90th percentile of the time to answer, over an hour.",
            {"{{source}}": f"topk(5, histogram_quantile(0.9, {answers}))"},
            unit="s",
            empty=_NO_SOURCES,
        ),
        lines(
            "Repairs",
            "Proposals that wait for a person, and sources whose endpoint is overridden.",
            {
                "open proposals": "sum(wakewatch_datasource_open_proposals)",
                "overrides": "sum(wakewatch_datasource_overridden)",
            },
            empty=_NO_SOURCES,
        ),
    ]
