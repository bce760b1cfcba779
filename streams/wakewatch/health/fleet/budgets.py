"""The backstop on what a whole agent, or a whole fleet, spends."""

from wakewatch.health import tally
from wakewatch.health.backstop import spell_overspend
from wakewatch.health.fleet import groups
from wakewatch.health.fleet.records import Agent, Case, Fleet, Group, Purse
from wakewatch.health.fleet.tags import tag
from wakewatch.health.fleet.view import View, case_key
from wakewatch.health.moment import Moment
from wakewatch.health.signals import Counted, Spend, Waste
from wakewatch.settings.base import spell_duration
from wakewatch.settings.rules import OverBudgetRule

_SPENDERS = 50
_GRAIN = 60.0


def on_spend(view: View, spend: Spend) -> None:
    """Charge the spend to its fleet and to its agent."""
    _charge(view, spend, None, view.rules(spend.fleet).over_budget)
    if spend.agent_id:
        rule = view.rules(spend.fleet, spend.agent_id, spend.agent_name).over_budget
        _charge(view, spend, spend.agent_id, rule)


def overspend(view: View, case: Case) -> list[Waste]:
    """The issue's live run, if its agent or its fleet is past a limit now."""
    runs, agent_id = case.standing.runs, case.standing.agent_id
    if not (runs and view.keys(tag("groups", case.fleet, "over_budget"))):
        return []
    found = []
    for group in groups.of_kind(view, "over_budget", case.fleet):
        if group.subject in (None, agent_id) and _is_past_limit(view, group):
            waste = Waste("over_budget", runs[0].id, group.reason, group.severity, at_once=True)
            waste.incident_id = groups.incident_id(group)
            found.append(waste)
    return found


def _is_past_limit(view: View, group: Group) -> bool:
    """The incident lasts while there are runs, though what they spent may have left the window."""
    rule = view.rules_about(group).over_budget
    purse = _spender(view, group.fleet, group.subject).purse
    usd, tokens = _limits(rule, group.subject)
    since = view.now - rule.window
    counted = tally.after(purse.cost_usd, since), tally.after(purse.tokens, since)
    return spell_overspend(counted[0], usd, counted[1], tokens) is not None


def review(view: View, group: Group, moment: Moment) -> None:
    """After a long time with no spend and no run, the incident ends and the count starts over."""
    spender = _spender(view, group.fleet, group.subject)
    ran_at = spender.stopped_at if isinstance(spender, Agent) else spender.ran_at
    if moment.passed(max(group.last_joined, ran_at) + view.rules_about(group).backstop_quiet):
        spender.purse = Purse()
        groups.end(view, group, "recovered")


def _spender(view: View, fleet: str, agent_id: str | None) -> Agent | Fleet:
    return view.agent(fleet, agent_id) if agent_id else view.fleet(fleet)


def _limits(rule: OverBudgetRule, agent_id: str | None) -> tuple[float | None, float | None]:
    return (rule.agent_usd, rule.agent_tokens) if agent_id else (rule.fleet_usd, rule.fleet_tokens)


def _charge(view: View, spend: Spend, agent_id: str | None, rule: OverBudgetRule) -> None:
    usd_limit, token_limit = _limits(rule, agent_id)
    if rule.severity == "none" or not (rule.enabled and (usd_limit or token_limit)):
        return
    purse = _spender(view, spend.fleet, agent_id).purse
    for counted, amount in ((purse.cost_usd, spend.cost_usd), (purse.tokens, spend.tokens)):
        tally.drop(counted, view.now - rule.window)
        tally.add(counted, view.now, amount, within=_GRAIN)
    others = [issue_id for issue_id in purse.spenders if issue_id != spend.issue_id]
    purse.spenders = [*others, spend.issue_id][-_SPENDERS:]

    if group := view.group("over_budget", spend.fleet, agent_id):
        group.last_joined = view.now
        view.touch(group)
        if len(group.issue_ids) == group.total:  # past the list's end, a repeat cannot be told
            groups.list_issue(view, group, spend.issue_id)
        if case := view.find(Case, case_key(spend.fleet, spend.issue_id)):
            view.touch(case)
    elif spent := spell_overspend(purse.cost_usd, usd_limit, purse.tokens, token_limit):
        group = groups.start(view, "over_budget", spend.fleet, agent_id)
        group.agent_name = spend.agent_name if agent_id else None
        group.evidence = Counted(
            tokens=min(tally.count(purse.tokens), 2**53),
            cost_usd=round(tally.total(purse.cost_usd), 6),
        )
        for issue_id in purse.spenders:
            groups.list_issue(view, group, issue_id)
        who = f"Agent {spend.agent_name or agent_id}" if agent_id else f"Fleet {spend.fleet}"
        within = spell_duration(rule.window)
        groups.announce(view, group, f"{who} has spent {spent} within {within}; check on what.")
        live = tag("busy", spend.fleet, agent_id) if agent_id else tag("running", spend.fleet)
        for case in view.tagged(Case, live):
            view.touch(case)
