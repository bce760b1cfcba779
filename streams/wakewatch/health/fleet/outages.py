"""Failures that issues share: an outage, an agent that fails on everything, a data source.

An issue is a member from a failure of that kind until it next succeeds or starts afresh.
"""

from wakewatch.health.findings import plural, spell_failure
from wakewatch.health.fleet import groups
from wakewatch.health.fleet.records import SHARED_FAILURES, Case, Group, Pardon
from wakewatch.health.fleet.tags import tag
from wakewatch.health.fleet.view import View
from wakewatch.health.issue import MAX_TEXT
from wakewatch.health.moment import Moment
from wakewatch.health.signals import Failure
from wakewatch.settings.rules import Rules

_MAX_CODES = 16
_ADVICE = {
    "rate_limited": "check the provider's quota",
    "auth_required": "renew the login or key that they share",
    None: "look at what they share, such as the host or the provider",
}


def on_failure(view: View, case: Case, failure: Failure, rules: Rules) -> None:
    """List the issue in the incident that explains its failure, which may begin with it."""
    group = _explanation(view, case, failure, rules)
    if group is None:
        if not _detect_outage(view, case, failure, rules):
            detect_failing_agent(view, case, rules, failures=rules.outage.failures)
        return
    groups.join(view, group, case)
    if (since := group.recovering_since) is not None:
        relapsed = sum(member.ended > since for member in groups.members(view, group))
        if _widespread(relapsed, relapsed + group.successes, rules):
            group.recovering_since, group.successes = None, 0


def on_success(view: View, case: Case, rules: Rules) -> None:
    """A run has succeeded or delivered. If it could have shared a failure, that may be over."""
    agent_id = case.standing.agent_id
    own = view.find(Group, case.group)
    for group in (
        view.group("outage", case.fleet),
        view.group("agent_failing", case.fleet, agent_id),
    ):
        if group and (group is own or _has_agent(view, group, agent_id)):
            group.recovering_since = group.recovering_since or view.now
            group.successes += 1
            view.touch(group)
    if own and own.kind in SHARED_FAILURES:
        groups.leave(view, case)
        case.pardon = Pardon(view.now, view.now, rules.outage.grace, failures=True)


def review(view: View, group: Group, moment: Moment) -> None:
    """End the incident once runs have been succeeding for a while."""
    rules = view.rules(group.fleet)
    remaining = groups.size(view, group)
    if not remaining and group.recovering_since is None:
        group.recovering_since = view.now
    since = group.recovering_since
    if since is not None and moment.passed(since + rules.resolve_after):
        most_remain = _widespread(remaining, group.total, rules)
        if not most_remain or moment.passed(since + rules.outage.window):
            groups.end(view, group, "recovered", rules.outage.grace)
    elif moment.passed(group.last_joined + rules.outage.expire_after):
        groups.end(view, group, "expired", rules.outage.grace)


def may_be_beginning(view: View, case: Case, rules: Rules) -> bool:
    """Whether so many issues have failed as this one has that one more round would be an outage."""
    failure = case.failure
    return bool(failure and _sharing(view, case.fleet, "failed", failure.code, rules))


def detect_failing_agent(view: View, case: Case, rules: Rules, failures: int = 1) -> None:
    """Open an incident if the agent has failed on several issues, and succeeded on none since."""
    agent_id = case.last_agent
    failing, failure = tag("failing", case.fleet, agent_id), case.failure
    if (
        not failure
        or failing not in case.tags
        or len(view.keys(failing)) < rules.agent_failing.issues
    ):
        return
    succeeded_at = view.agent(case.fleet, agent_id).succeeded_at
    if case.ended <= succeeded_at or view.group("agent_failing", case.fleet, agent_id):
        return
    cases = [
        other
        for other in view.tagged(Case, failing)
        if other.ended > succeeded_at and not (other.group or other.raised)
    ]
    counted = [
        other
        for other in cases
        if (it := other.failure) and it.streak >= failures
        if (it.previous or other.ended) > succeeded_at
    ]
    if len(counted) < rules.agent_failing.issues:
        return
    began = _onset(counted)
    busy = view.tagged(Case, tag("busy", case.fleet, agent_id))
    if any(
        other.failure is None and (other.standing.running_since or began) < began for other in busy
    ):
        return
    _announce_failing_agent(view, case, failure, cases)


def _announce_failing_agent(view: View, case: Case, failure: Failure, cases: list[Case]) -> None:
    agent_id = case.last_agent
    group = groups.start(view, "agent_failing", case.fleet, agent_id)
    group.agent_name, group.last_error = case.labels.agent_name, spell_failure(failure, MAX_TEXT)
    reason = (
        f"Agent {case.labels.agent_name or agent_id} is failing on all of its "
        f"{plural(len(cases), 'issue')} ({spell_failure(failure)}); mend the agent, not the issues."
    )
    groups.announce(view, group, reason, cases)


def _explanation(view: View, case: Case, failure: Failure, rules: Rules) -> Group | None:
    for source in failure.datasources if rules.datasource.enabled else ():
        if group := view.group("datasource", None, source):
            return group
    outage = view.group("outage", case.fleet) if rules.outage.enabled else None
    if outage and (failure.code in outage.codes or failure.provider == outage.cause):
        return outage
    agent_id = case.last_agent
    if rules.agent_failing.enabled and (group := view.group("agent_failing", case.fleet, agent_id)):
        return group
    if (own := view.find(Group, case.group)) and own.kind == "datasource":
        groups.leave(view, case)
    return own if own and own.kind == "outage" else None


def _detect_outage(view: View, case: Case, failure: Failure, rules: Rules) -> bool:
    if not (sharing := _sharing(view, case.fleet, "refailed", failure.code, rules)):
        return False
    cases = view.tagged(Case, tag("failed", case.fleet, failure.code))
    if outage := view.group("outage", case.fleet):
        outage.codes = [*outage.codes, failure.code][-_MAX_CODES:]
        for other in cases:
            groups.join(view, outage, other)
        return True
    agents = {other.standing.agent_id for other in cases}
    others = _running_then(view, case.fleet, _onset(sharing))
    alone = len(agents) == 1 and any(other.standing.agent_id not in agents for other in others)
    if alone and None not in agents and rules.agent_failing.enabled:
        return False
    outage = groups.start(view, "outage", case.fleet)
    outage.cause, outage.codes = failure.provider or "outage", [failure.code]
    outage.last_error = spell_failure(failure, MAX_TEXT)
    reason = (
        f"Of the {plural(len(others), 'issue')} that were running, {len(cases):,} began to fail in "
        f"the same way ({spell_failure(failure)}); {_ADVICE[failure.provider]}."
    )
    groups.announce(view, outage, reason, cases)
    return True


def _sharing(view: View, fleet: str, name: str, code: str, rules: Rules) -> list[Case]:
    """The issues in that set, if they are enough of those that ran since they began to fail."""
    count = len(view.keys(tag(name, fleet, code)))
    if not _widespread(count, len(view.keys(tag("running", fleet))), rules):
        return []  # the cheap bound, which is all that a large and healthy fleet pays for
    cases = view.tagged(Case, tag(name, fleet, code))
    running = _running_then(view, fleet, _onset(cases))
    return cases if _widespread(count, len(running), rules) else []


def _running_then(view: View, fleet: str, since: float) -> list[Case]:
    ran = view.tagged(Case, tag("ran", fleet))
    stopped = [it for it in ran if it.standing.running_since is None and it.ended >= since]
    return view.tagged(Case, tag("running", fleet)) + stopped


def _widespread(count: int, among: int, rules: Rules) -> bool:
    return count >= rules.outage.issues and count >= rules.outage.share * among


def _has_agent(view: View, group: Group, agent_id: str | None) -> bool:
    if group.kind == "agent_failing":
        return True
    failing = view.tagged(Case, tag("failing", group.fleet, agent_id))
    return any(case.group == group.key for case in failing)


def _onset(cases: list[Case]) -> float:
    return min(case.failure.since for case in cases if case.failure)
