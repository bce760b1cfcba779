"""The `[supervisor]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from wakewatch.settings.base import DAY, HOUR, MINUTE, Duration, Lower, Regex, Section

Pattern = Annotated[str, Field(min_length=1), Regex]
Count = Annotated[int, Field(ge=1)]


class FailureClass(Section):
    """A kind of failure, and what to do about it. Every part of the signature given must match."""

    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    """Its name in commands, in the audit and in `act_on`. A built-in class's name replaces it."""
    policy: Annotated[Literal["requeue", "leave", "escalate"], Lower]
    """`requeue`, `leave` or `escalate`."""
    attempts: Count | None = None
    """A cap on requeues that is lower than the supervisor's."""
    why: str = "It matches a class in the settings."
    """A sentence for the audit, and for the person who is called."""
    error: Pattern | None = None
    """Sought, in any case, in "CODE: TEXT" of the last run's error."""
    issue: Pattern | None = None
    """Sought, in any case, in the issue's id, in its identifier and in its title."""
    exit_codes: tuple[int, ...] | Literal["nonzero"] | None = None
    """The run's exit code is one of these, or any but 0 for "nonzero"."""
    provider: Literal["rate_limited", "auth_required"] | None = None
    """The error has one of `rules.crash_loop`'s markers for that trouble."""
    failures: Count | None = None
    """At least this many runs have failed in a row."""
    repeats: Count | None = None
    """At least this many have failed in a row with the same code."""
    within: Duration | None = None
    """The run failed within this time of its start."""
    trouble: Literal["never_started", "stranded", "race"] | None = None
    """The issue is in that trouble, and its last run did not fail."""

    @model_validator(mode="after")
    def _has_a_signature(self) -> Self:
        if not self.model_fields_set - {"name", "policy", "attempts", "why"}:
            raise ValueError(f"class {self.name} would match every failure; give it an `error`")
        return self


class ThrottleSettings(Section):
    """Advice on how many runs a fleet should have going at once."""

    enabled: bool = True
    """Whether `command.throttle` is sent."""
    window: Duration = 10 * MINUTE
    """How long a rate-limited run counts."""
    rate_limits: Count = 2
    """Rate-limited runs within the window that halve the limit."""
    grow_after: Duration = 5 * MINUTE
    """How long after its last change the limit may grow by one, if runs have succeeded."""
    floor: Count = 1
    """The lowest limit that is advised."""


Step = Literal["nudge", "abort"]
Page = Annotated[Literal["always", "unless_recovered", "unless_stopped"], Lower]


class CauseLadder(Section):
    """The ladder of one cause, in place of its usual one."""

    steps: tuple[Annotated[Step, Lower], ...]
    """`["nudge", "abort"]`, either of them, or neither. A person always comes last."""
    text: str | None = Field(default=None, min_length=1, max_length=2000)
    """What the nudge says, in place of our words."""
    page: Page | None = None
    """Wins over the ladder's `page`, for this cause."""

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        if self.steps not in ((), ("nudge",), ("abort",), ("nudge", "abort")):
            raise ValueError("steps has at most one nudge, and then at most one abort")
        return self


class LadderSettings(Section):
    """Nudging and stopping live runs, and the limits on that."""

    page: Page = "always"
    """`always`; `unless_recovered`, once the nudge has failed and the abort has had its turn; or
    `unless_stopped`, only if the abort has failed too."""
    page_within: Duration = 10 * MINUTE
    """How long a page may wait for the ladder."""
    grace: Duration | None = None
    """How long an agent has to heed a nudge. Unless set, twice `rules.settle`, or 15 s if more."""
    stop_within: Duration = 2 * MINUTE
    """A run that is still live this long after an abort has gone on."""
    per_issue: Count = 3
    """Nudges, and aborts, on one issue with no fresh start. An overspend is always aborted."""
    nudges_per_hour: Count = 500
    """For each fleet."""
    aborts_per_hour: Count = 200
    """For each fleet."""
    breaker_failures: Count = 30
    """Aborts in a row that must stop nothing, in one fleet, to halt it for `breaker_pause`."""
    causes: dict[Annotated[str, Lower], CauseLadder] = Field(default_factory=dict)
    """Ladders by cause, in place of the usual ones."""


class SupervisorSettings(Section):
    """Retries and the ladder, and the limits on them."""

    stage: Annotated[Literal["off", "observe", "named", "all"], Lower] = "observe"
    """`off`; `observe`, for dry runs only; `named`, to act on the classes in `act_on`; `all`."""
    act_on: tuple[str, ...] = ()
    """The classes, and the causes on the ladder, that the `named` stage acts on."""
    interval: Annotated[Duration, Field(ge=0.1)] = 180.0
    """The time between passes. Each is moved by up to a tenth of it."""
    patience: Duration = 5 * MINUTE
    """How long the platform's own recovery has, after a failure, before a requeue."""
    spacing: Duration = 15 * MINUTE
    """The least time between two tries on one issue. It doubles with each try."""
    attempts: Count = 3
    """Tries on one issue, with no fresh start, before a person is called."""
    actions_per_pass: Count = 3
    """Retries in one pass, at most, for each fleet."""
    hold_at_most: Duration = 3 * HOUR
    """How long an escalation may wait for a retry that is planned."""
    breaker_failures: Count = 5
    """Requeues in a row that must fail, in one fleet, to stop its retries."""
    breaker_pause: Duration = HOUR
    """How long they then stop, before one more is tried."""
    probe_every: Duration = 15 * MINUTE
    """The least time between tries, by anyone, during an outage."""
    remember: Duration = DAY
    """How long blocked reasons, held retries and a recovered issue's tries are kept in mind."""
    classes: tuple[FailureClass, ...] = ()
    """Your own classes, as `[[supervisor.classes]]`. They are tried before the built-in ones."""
    ladder: LadderSettings = LadderSettings()
    throttle: ThrottleSettings = ThrottleSettings()

    @property
    def acts(self) -> bool:
        """Whether any command can be meant."""
        return self.stage in ("named", "all")

    def acts_on(self, name: str) -> bool:
        """Whether commands for that class are meant, and not a dry run."""
        return self.stage == "all" or (self.stage == "named" and name in self.act_on)
