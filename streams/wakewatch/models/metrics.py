"""Every metric of triage by a model."""

from prometheus_client import Counter, Histogram

QUESTIONS = Counter(
    "wakewatch_model_triage_total",
    "Sessions left to the model, by result: its verdict, `failed`, `malformed` or `over_budget`.",
    ["result"],
)
LATENCY = Histogram(
    "wakewatch_model_latency_seconds",
    "How long the model took to answer or to fail.",
    buckets=(0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
)
