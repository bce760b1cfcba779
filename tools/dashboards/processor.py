"""The processor dashboard: whether wakewatch itself is keeping up."""

from grafana_foundation_sdk.models.dashboard import Dashboard

from tools.dashboards.panels import Panel, added, bars, figure, lines, page, quantiles

_UNDELIVERED = (
    'wakewatch_undelivered{status=~"retrying|failed"}'
    " and on (job, instance) wakewatch_deliverer_active == 1"
)


def processor() -> Dashboard:
    """For whoever looks after wakewatch."""
    return page(
        "processor",
        "Whether wakewatch itself is keeping up.",
        {
            "Now": [_now()],
            "Lag": [_lag()],
            "Latency": [_latency()],
            "Dead letters and misplaced events": [_bad_input()],
            "Recovery": [_recovery()],
        },
    )


def _now() -> list[Panel]:
    return [
        figure(
            "Workers",
            "Those that have at least one partition.",
            "count(sum by (job, instance) (wakewatch_partitions) > 0) or vector(0)",
            words={0: ("None", "red")},
        ),
        figure(
            "Escalation delay",
            "How far the slowest partition is behind the wall clock, less the grace.",
            'max(wakewatch_clock_lag_seconds{stage="fleet"})',
            unit="s",
            bad_from=60,
        ),
        figure("Unread records", "On all topics.", "sum(wakewatch_lag_records)"),
        figure(
            "Undelivered",
            "Notices that are being retried, or have been given up.",
            f"sum({_UNDELIVERED})",
            bad_from=1,
            empty="No deliverer",
        ),
    ]


def _lag() -> list[Panel]:
    return [
        lines(
            "Clock lag",
            "The fleet stage follows the slowest partition. The issues stage shows whose that is.",
            {"{{stage}} on {{instance}}": "wakewatch_clock_lag_seconds"},
            unit="s",
        ),
        lines(
            "Records waiting",
            "Not yet read from each topic, or read and held for their turn in time order.",
            {
                "{{topic}}": "sum by (topic) (wakewatch_lag_records)",
                "held": "sum(wakewatch_held_events)",
            },
        ),
        lines(
            "Records read",
            "From each topic, by all workers.",
            {"{{topic}}": "sum by (topic) (rate(wakewatch_events_total[$__rate_interval]))"},
            unit="cps",
            stacked=True,
        ),
    ]


def _latency() -> list[Panel]:
    return [
        lines(
            "Escalation latency",
            "From when an escalation was due until Kafka had it, less the grace.",
            quantiles("wakewatch_escalation_latency_seconds"),
            unit="s",
            empty="No escalations",
        ),
        lines(
            "Delivery delay",
            "From an output's event time until its destination had it.",
            quantiles("wakewatch_delivery_delay_seconds"),
            unit="s",
            empty="No deliveries",
        ),
        lines(
            "Commit time",
            "To store one partition's changes and send its outputs.",
            quantiles("wakewatch_commit_seconds"),
            unit="s",
        ),
    ]


def _bad_input() -> list[Panel]:
    return [
        bars(
            "Dead letters",
            "Records that the workers rejected. `wakewatch dead-letters` lists them.",
            {"{{cause}}": added("wakewatch_dead_letters_total", "cause")},
        ),
        bars(
            "Refused over HTTP",
            "These never reach Kafka. Their sender was told why.",
            {"{{cause}}": added("wakewatch_ingest_rejected_total", "cause")},
        ),
        bars(
            "Late and misplaced events",
            "All still count. If late, raise worker.grace; if not, check the producers' keys.",
            {
                "late": added("wakewatch_late_events_total", ""),
                "{{reason}}": added("wakewatch_rerouted_events_total", "reason"),
            },
        ),
    ]


def _recovery() -> list[Panel]:
    return [
        lines(
            "Partitions held",
            "A dip means that a partition had no worker, or was being recovered.",
            {"{{stage}} on {{instance}}": "wakewatch_partitions > 0"},
            stacked=True,
        ),
        lines(
            "Changelog read in recovery",
            "Records since the process started. A step is a recovery.",
            {"{{instance}}": "wakewatch_recovered_records_total"},
        ),
        lines(
            "Starts over",
            "Times that the process has dropped its state, after a failure or a takeover.",
            {"{{instance}}": "wakewatch_worker_restarts_total"},
        ),
        lines(
            "Memory",
            "Resident, for each process. A worker's grows with its issues.",
            {"{{job}} on {{instance}}": 'process_resident_memory_bytes{job=~"wakewatch.*"}'},
            unit="bytes",
        ),
    ]
