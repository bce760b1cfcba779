"""The `[rules]` table. `[fleets.NAME]` and `[agents.NAME]` take the same keys."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from wakewatch.settings.base import DAY, HOUR, MINUTE, Duration, Lower, Section
from wakewatch.settings.fleet_rules import (
    AgentFailingRule,
    FleetRule,
    MassSilenceRule,
    MassStallRule,
    OutageRule,
    Rule,
    RuleSettings,
    SourceSilentRule,
    StormRule,
    Threshold,
    ToolFailingRule,
)
from wakewatch.settings.tool_loop import ToolLoopRule

Marker = Annotated[str, Field(min_length=1), AfterValidator(str.lower)]
Limit = Annotated[float, Field(gt=0)]

CLASSIC_MARKERS = (
    "source_scoped_recovery",
    "stranded_assigned",
    "issue_continuation",
    "issue_reopened",
    "missing_disposition",
    "successful_run_missing_state",
    "waiting_on_review",
)
_PAPERCLIP_MARKERS = (
    "finish_successful_run_handoff",
    "missing_issue_comment",
    "run_liveness_continuation",
    "issue_assignment_recovery",
    "process_lost_retry",
    "execution_review_participant_recovery",
    "issue_monitor_recovery",
    "task_watchdog_stopped_subtree",
    "issue_review_path_lost",
    "issue_disposition_repair",
    "native_safe_replacement",
    "transient_failure_retry",
    "max_turns_continuation_retry",
    "interaction_continuation_infra_retry",
    "provider_quota_recovery",
    "workspace_busy_retry",
    "ai_connection_busy_retry",
)


class ClassicRules(Section):
    """The numbers of the `classic` policy."""

    window: Duration = HOUR
    """How long a wake counts."""
    recovery_markers: tuple[Marker, ...] = CLASSIC_MARKERS
    """A wake is a recovery wake when its reason contains one of these."""
    zombie_wakes: Threshold = 1
    """Recovery wakes that make a zombie."""
    stalled_wakes: Threshold = 3
    """Wakes that make an issue stalled."""
    escalate_wakes: Threshold = 2
    """Recovery wakes from which a zombie is escalated."""
    high_wakes: Threshold = 5
    """Recovery wakes from which it is `high`."""


class RecoveryLoopRule(RuleSettings):
    """The platform keeps retrying, and nothing comes of it."""

    wakes: Threshold = 2
    """Futile recovery wakes that escalate."""
    high_wakes: Threshold = 5
    """Futile recovery wakes from which it is `high`."""


class CrashLoopRule(RuleSettings):
    """Run after run fails."""

    runs: Threshold = 5
    """Failures in a row that escalate."""
    high_runs: Threshold = 10
    """Failures in a row from which it is `high`."""
    rate_limit_markers: tuple[Marker, ...] = (
        *("rate limit", "ratelimit", "too many requests", "429", "quota", "usage limit"),
        *("hit your limit", "insufficient funds", "insufficient credit", "insufficient balance"),
        *("allowance", "credit balance", "out of credits", "billing error", "resource exhausted"),
    )
    """Words in an error's code or text that make the cause `rate_limited`."""
    auth_markers: tuple[Marker, ...] = (
        *("auth required", "auth failed", "auth error", "autherror", "authentication", "401"),
        *("unauthorized", "unauthorised", "unauthenticated", "api key", "refresh token"),
        *("token expired", "expired token", "login", "log in", "logged in", "credential", "oauth"),
    )
    """Words in an error's code or text that make the cause `auth_required`."""
    quota_markers: tuple[Marker, ...] = (
        *("quota", "usage limit", "hit your limit", "allowance", "credit", "billing"),
        "insufficient",
    )
    """Words that tell a spent quota, which no retry mends, from a rate limit."""
    passing_markers: tuple[Marker, ...] = (
        *("overloaded", "unavailable", "transient", "temporar", "upstream", "bad gateway"),
        *("server error", "500", "502", "503", "504", "529", "econn", "etimedout", "network"),
        *("connection reset", "connection refused", "connection error", "per minute"),
    )
    """Words of a fault that usually passes, as a rate limit does."""
    planned_markers: tuple[Marker, ...] = (
        *("max turns", "max steps", "max iterations", "maximum number of turns", "turn limit"),
        *("step limit", "iteration limit", "recursion limit", "request limit of"),
    )
    """Words of a stop that was planned, and is no failure if the run brought news."""
    hopeless_runs: Threshold = 2
    """Failures in a row on a lapsed login or a spent quota that escalate."""
    mend_within: Duration | None = None
    """How long a fault that usually passes may last. Unless set, 3 times `hand_off_after`."""


class ChurnRule(RuleSettings):
    """Runs that nobody asked for come and go, and deliver nothing."""

    runs: Threshold = 6
    """Such runs that escalate."""
    high_runs: Threshold = 15
    """Such runs from which it is `high`."""
    advancing_runs: Threshold = 50
    """Such runs that escalate though their calls bring news."""
    advancing_for: Duration = 12 * HOUR
    """After this long, `high_runs` of those are enough."""


class RepeatedCallRule(RuleSettings):
    """One call is made again and again with no pause, whatever it returns."""

    calls: Threshold = 200
    """How many times."""


class CirclingRule(RuleSettings):
    """Deliveries come round again."""

    deliveries: Threshold = 4
    """Deliveries in a row that go back to an earlier one."""


class ReviewLoopRule(RuleSettings):
    """Rounds of review deliver, and never converge."""

    rounds: Threshold = 14
    """Rounds that escalate."""
    markers: tuple[Marker, ...] = ("review", "changes_requested")
    """Words in a wake's reason that make its run part of a review. So does a change of agent."""


class DuplicateRunsRule(RuleSettings):
    """One agent has two runs at work on one issue."""

    escalate_after: Duration = 10 * MINUTE
    """For how long both must have shown life."""


class QuietRule(RuleSettings):
    """Something should have happened, and has not."""

    label_after: Duration = 30 * MINUTE
    """When the issue becomes `stalled`."""
    escalate_after: Duration = 2 * HOUR
    """When it is escalated."""


class SilentRunRule(QuietRule):
    """A run gives no sign of life."""

    idle_after: Duration = 30 * MINUTE
    """When it is escalated, if its heartbeats say that it is doing nothing."""


class LeftOpenRule(QuietRule):
    """Open work that nothing will move."""

    label_after: Duration = HOUR
    """When the issue becomes `stalled`."""
    escalate_after: Duration = 110 * MINUTE
    """When it is escalated."""


class MissedScheduleRule(RuleSettings):
    """A recurring issue has not run."""

    at_least: Duration = 45 * MINUTE
    """How late a run may be, however short the period."""
    at_most: Duration = 4 * HOUR
    """How late it may be, unless a tenth of the period is longer."""


class StrandedRule(RuleSettings):
    """The platform has given up."""

    escalate_after: Duration = 5 * MINUTE
    """How long a run may take to follow."""
    after_person: Duration = 2 * HOUR
    """The same, once a person has touched the stranded issue."""


class NoProgressRule(RuleSettings):
    """Woken, with nothing to show. It labels only."""

    wakes: Threshold = 3
    """Wakes, timers aside, that make an issue `stalled`."""


class LongWaitRule(RuleSettings):
    """A declared wait with no end. It labels only."""

    label_after: Duration = 3 * DAY
    """When the issue becomes `stalled`."""


class OverBudgetRule(RuleSettings):
    """The backstop on money."""

    window: Duration = DAY
    """How long spend counts."""
    waste_usd: Limit = 50.0
    """Dollars that an issue may spend with no progress and no news, or beyond as many an hour."""
    waste_tokens: Limit = 100_000_000
    """The same in tokens, for an issue that is sent no dollars."""
    issue_usd: Limit | None = None
    """Dollars that one issue may spend, whatever it delivers. It replaces the guard on waste."""
    issue_tokens: Limit | None = None
    """The same in tokens. It replaces `waste_tokens`."""
    agent_usd: Limit | None = None
    """Dollars that one agent may spend."""
    agent_tokens: Limit | None = None
    """Tokens that one agent may use."""
    fleet_usd: Limit | None = None
    """Dollars that one fleet may spend."""
    fleet_tokens: Limit | None = None
    """Tokens that one fleet may use."""


class RunawayRule(RuleSettings):
    """The backstop on volume."""

    window: Duration = HOUR
    """How long a run counts."""
    runs: Threshold = 30
    """Finished runs with no progress and no news that escalate."""
    nonstop_runs: Threshold = 12
    """Runs in a row on a timer that gives no rest."""
    brisk_runs: Threshold = 200
    """Runs in a row on a timer of 3 minutes or less that nobody has declared."""
    prompt_runs: Threshold = 40
    """Runs that a person asks for at once, or like clockwork."""


class BreedingRule(RuleSettings):
    """Helpers, or child issues, make more of their kind and deliver nothing."""

    helpers: Threshold = 18
    """Unfinished helpers of helpers."""
    children: Threshold = 30
    """Descendants of one issue, its own children aside, that have run and not delivered."""
    generations: Threshold = 8
    """How deep either may go."""
    kinds: tuple[Marker, ...] = ("child_issue", "child_created", "subtask", "sub_issue")
    """Kinds of `issue.progress` that only say that a child was made, and so are no fresh start."""


class OutlivedRule(RuleSettings):
    """A run goes on after its issue was closed."""

    escalate_after: Duration = 20 * MINUTE
    """How long it may take to wrap up."""


class LinkRule(RuleSettings):
    """A wait for other issues that cannot end by itself."""

    escalate_after: Duration = HOUR
    """How long it must have been so."""


class DeadlockRule(LinkRule):
    """Issues wait for one another."""

    escalate_after: Duration = 30 * MINUTE
    """How long it must have been so."""


class QueueRule(Rule):
    """An issue waits its turn behind its agent's other work, or behind other issues."""

    passed_over: Threshold = 5
    """Later issues in a row that its agent may start first."""
    hold_at_most: Duration = 3 * DAY
    """How long its escalation may wait."""


class LongRunRule(RuleSettings):
    """The backstop on time."""

    escalate_after: Duration = 12 * HOUR
    """How long one run may go without delivering."""
    absolute: bool = False
    """Count from the run's start, whatever it delivers. It is true if `escalate_after` is set."""

    @model_validator(mode="before")
    @classmethod
    def _a_users_limit_is_absolute(cls, table: object) -> object:
        is_set = isinstance(table, dict) and "escalate_after" in table
        return {"absolute": True} | table if is_set and isinstance(table, dict) else table


class Rules(Section):
    """How issues are judged."""

    policy: Annotated[Literal["default", "classic"], Lower] = "default"
    """`default` judges by progress. `classic` only counts wakes."""
    sends_progress: bool = True
    """The producers send `issue.progress`. If not, `churn` labels and does not escalate."""
    sends_heartbeats: bool = True
    """The producers send signs of life. If not, `silent_run` labels and does not escalate."""
    window: Duration = DAY
    """How long wakes, runs and spend count, short of a fresh start."""
    settle: Duration = 30.0
    """How long a problem must hold before it is published."""
    hand_off_after: Duration | None = None
    """How long a loop or a fault must have lasted to be escalated. Unless set, 8 times `settle`."""
    resolve_after: Duration = 5 * MINUTE
    """How long a problem must stay gone, with no run, before its incident is resolved."""
    reply_within: Duration = 15 * MINUTE
    """How long a person at a session gets to answer an agent that cannot go on, before a page."""
    hand_back_after: Duration = 5 * MINUTE
    """How long a person must have held an issue for its return to be a fresh start."""
    clock_slack: Duration = 30.0
    """How much earlier than the end of a wait the run for it may start."""
    wake_slack: Duration = 5.0
    """How far out of order a wake may be with its run, or with the update that goes with it."""
    backstop_quiet: Duration = HOUR
    """How long with no spend and no run ends a backstop's incident."""
    forget_closed_after: Duration = 7 * DAY
    """When a quiet issue that is closed, or no longer an agent's, is forgotten."""
    forget_open_after: Duration = 30 * DAY
    """When a quiet open issue is forgotten."""
    recovery_markers: tuple[Marker, ...] = CLASSIC_MARKERS + _PAPERCLIP_MARKERS
    """A wake with no `recovery` flag is a recovery wake when its reason contains one of these."""

    classic: ClassicRules = ClassicRules()
    recovery_loop: RecoveryLoopRule = RecoveryLoopRule()
    crash_loop: CrashLoopRule = CrashLoopRule()
    churn: ChurnRule = ChurnRule()
    tool_loop: ToolLoopRule = ToolLoopRule()
    repeated_call: RepeatedCallRule = RepeatedCallRule()
    circling: CirclingRule = CirclingRule()
    review_loop: ReviewLoopRule = ReviewLoopRule()
    duplicate_runs: DuplicateRunsRule = DuplicateRunsRule()
    silent_run: SilentRunRule = SilentRunRule()
    missed_schedule: MissedScheduleRule = MissedScheduleRule()
    never_started: QuietRule = QuietRule()
    errored: RuleSettings = RuleSettings()
    blocked: RuleSettings = RuleSettings()
    stranded: StrandedRule = StrandedRule()
    dropped: QuietRule = QuietRule()
    left_open: LeftOpenRule = LeftOpenRule()
    recovery_wake: RuleSettings = RuleSettings()
    no_progress: NoProgressRule = NoProgressRule()
    long_wait: LongWaitRule = LongWaitRule()
    over_budget: OverBudgetRule = OverBudgetRule()
    runaway: RunawayRule = RunawayRule()
    breeding: BreedingRule = BreedingRule()
    outlived: OutlivedRule = OutlivedRule()
    long_run: LongRunRule = LongRunRule()
    outage: OutageRule = OutageRule()
    deadlock: DeadlockRule = DeadlockRule()
    blockers_done: LinkRule = LinkRule()
    queue: QueueRule = QueueRule()
    agent_failing: AgentFailingRule = AgentFailingRule()
    mass_silence: MassSilenceRule = MassSilenceRule()
    mass_stall: MassStallRule = MassStallRule()
    tool_failing: ToolFailingRule = ToolFailingRule()
    source_silent: SourceSilentRule = SourceSilentRule()
    storm: StormRule = StormRule()
    datasource: FleetRule = FleetRule()
    plugin_failed: FleetRule = FleetRule()


def hand_off_after(rules: Rules) -> float:
    """The setting of that name. It follows `settle`, so that one setting makes a trial quick."""
    return 8 * rules.settle if rules.hand_off_after is None else rules.hand_off_after


def mend_within(rules: Rules) -> float:
    """The setting `crash_loop.mend_within`."""
    given = rules.crash_loop.mend_within
    return 3 * hand_off_after(rules) if given is None else given
