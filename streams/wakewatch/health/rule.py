"""A rule is one object: its check, its settings, its traits, what it needs and how it is worded.

Whatever else must know about a rule asks this object, for ours as for a plugin's.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal, TypeVar, get_args

from wakewatch.health.findings import Finding, Shortfall
from wakewatch.health.issue import Issue
from wakewatch.health.moment import Moment
from wakewatch.health.signals import TroubleKind
from wakewatch.settings.fleet_rules import RuleSettings
from wakewatch.settings.plugins import Extension
from wakewatch.settings.rules import Rules
from wakewatch_schemas.events import CUSTOM_TYPE, INPUT_TYPES, CustomEvent

_Fold = Callable[[Any, Any], object]
_F = TypeVar("_F", bound=_Fold)
_Trouble = Literal[TroubleKind, "silent", "unmoved"]
_CHOICES = {"live": (None, True, False), "trouble": (None, *get_args(_Trouble))}


class Sign(Enum):
    """What a rule can need of the producers: the types of event that give it."""

    WAKES = ("agent.wakeup",)
    RUNS = ("run.started", "run.finished")
    UPDATES = ("issue.updated",)
    PROGRESS = ("issue.progress",)
    LIFE = ("run.heartbeat", "run.tool_call", "run.usage")
    CALLS = ("run.tool_call",)
    LINKS = ("issue.updated", "run.started")
    SPEND = ("run.usage",)


@dataclass(frozen=True, kw_only=True, eq=False)
class Traits:
    """How the rest of wakewatch treats a cause."""

    fresh_start: bool = False
    """Progress, or a person stepping in, ends its incident and clears its state."""
    symptom: bool = False
    """A failure that issues share can bring it about, so the incident of that explains it."""
    quiet: bool = False
    """It rests on something not having happened, so a silent producer or a retry explains it.

    Its finding's `basis` is when the silence began, and time that was not watched does not count.
    """
    aborts: bool = False
    """Once it would escalate, the ladder stops the run that it names, after any nudge."""
    ages_out: bool = False
    """It counts over a window, so when it stops holding it has `expired` and not `recovered`."""
    backstop: bool = False
    """It is a limit: it applies to closed issues too, sets no state, and is never held back."""
    trouble: _Trouble | None = None
    """What the fleet stage and the supervisor are told as soon as it holds."""

    @property
    def explicable(self) -> bool:
        """Whether something outside the issue can account for it."""
        return self.symptom or self.quiet


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule(Extension, Traits):
    """Made by `rule`."""

    under = "rules"

    check: Callable[..., Finding | Shortfall | None]
    causes: Sequence[str] = ()
    """The causes that it gives besides its own name."""
    needs: Sequence[Sign] = ()
    """It is blind without these. Telemetry among them has it asked again at once."""
    stirred: Callable[[Issue, Any], object] | None = None
    """A quick test of whether that telemetry can have changed its answer, to save asking.

    It runs unguarded, so a plugin's is passed over.
    """
    live: bool | None = None
    """True if it can hold only while a run is live, and False if only while none is. It is not
    asked otherwise."""
    state: type | None = None
    """A dataclass that is kept for each issue, changed by `on`, and given to the check."""
    version: int = 1
    """Raise it with a change of logic, and stored issues are judged again."""
    folds: dict[str, list[_Fold]] = field(default_factory=dict)
    models: dict[str, type[CustomEvent]] = field(default_factory=dict)
    """Both are by the type of event, and are filled by `on`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not issubclass(self.settings, RuleSettings):
            raise TypeError(f"the settings of {self.name} should be a subclass of RuleSettings")
        for name, kind in (("needs", Sign), ("causes", str)):
            given = getattr(self, name)
            if isinstance(given, kind) or not all(isinstance(it, kind) for it in given):
                raise TypeError(f"`{name}` of {self.name} should be a list of {kind.__name__}")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"`{name}` of {self.name} should be one of {choices}")

    def __call__(self, issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
        """Ask the check alone, under those rules."""
        settings, moment.rules = getattr(rules, self.name), rules
        applies = settings.enabled and self.live in (None, bool(issue.runs))
        found = self.check(issue, settings, moment) if applies else None
        return found if isinstance(found, Finding) else None

    @property
    def wording(self) -> str:
        """When it holds: the first paragraph of the check's docstring."""
        return " ".join((inspect.getdoc(self.check) or "").partition("\n\n")[0].split())

    def table(self) -> tuple[Any, Any]:
        """A rule applies with no table in the file, so each of its settings has a default."""
        return self.settings, self.settings()

    def on(self, event: str | type[CustomEvent]) -> Callable[[_F], _F]:
        """Call the function with the rule's state and each event of that type, once.

        It changes the state, or returns a new one. A subclass of `CustomEvent` has its fields
        checked, and one that fails is a dead letter.
        """
        name = str(event if isinstance(event, str) else event.model_fields["type"].default).lower()
        if self.state is None:
            raise TypeError(f"{self.name} needs a `state` to follow events in")
        if not (re.match(CUSTOM_TYPE, name) or name in _FOLLOWABLE):
            raise ValueError(f"a rule can follow x.NAME or {', '.join(_FOLLOWABLE)}; not {name}")
        if not isinstance(event, str) and self.models.setdefault(name, event) is not event:
            raise ValueError(f"{self.name} already reads {name} as {self.models[name].__name__}")

        def register(fold: _F) -> _F:
            if inspect.iscoroutinefunction(fold):
                raise TypeError(f"{self.name} should follow {name} with a plain function")
            self.folds.setdefault(name, []).append(fold)
            return fold

        return register


_FOLLOWABLE = [
    name
    for name in INPUT_TYPES
    if name.startswith(("agent.", "run.", "issue.")) and name != "run.heartbeat"
]
"""Repeats of a heartbeat are not dropped, so it could not be counted."""


def rule(
    name: str, *, settings: type[RuleSettings] = RuleSettings, **traits: Any
) -> Callable[[Callable[..., Finding | Shortfall | None]], Rule]:
    """Make a `Rule`, whose fields the keywords are, of a function `(issue, settings, moment)`."""
    return lambda check: Rule(
        name=name, settings=settings, check=check, origin=check.__module__, **traits
    )


def never(issue: Issue, settings: object) -> bool:
    """The `stirred` of a rule for which telemetry only puts a deadline off."""
    return False
