"""Limits on money, volume and time, for the loops that look like work.

They apply to every issue, closed or handed off too, and no fresh start resets them.
"""

from wakewatch.health import tally
from wakewatch.health.findings import Finding, plural
from wakewatch.health.issue import Issue
from wakewatch.health.moment import Moment
from wakewatch.settings.base import spell_duration
from wakewatch.settings.rules import Rules


def finding(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    """The first limit that the issue has passed."""
    return (
        _over_budget(issue, rules, moment)
        or _runaway(issue, rules, moment)
        or _long_run(issue, rules, moment)
    )


def spell_overspend(
    usd: tally.Tally, usd_limit: float | None, tokens: tally.Tally, token_limit: float | None
) -> str | None:
    """What has been spent, against the limit that it has reached, if any."""
    if usd_limit and tally.total(usd) + 1e-9 >= usd_limit:
        return f"${tally.total(usd):,.2f} (the limit is ${usd_limit:,.2f})"
    if token_limit and tally.total(tokens) >= token_limit:
        return f"{tally.count(tokens):,} tokens (the limit is {token_limit:,.0f})"
    return None


def _over_budget(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    rule, meter = rules.over_budget, issue.meter
    if not (meter.cost_usd or meter.tokens):
        return None
    tally.drop(meter.cost_usd, moment.now - rule.window)
    tally.drop(meter.tokens, moment.now - rule.window)
    spent = spell_overspend(meter.cost_usd, rule.issue_usd, meter.tokens, rule.issue_tokens)
    if not (spent and rule.enabled):
        return None
    reason = (
        f"This issue has spent {spent} within {spell_duration(rule.window)}; "
        "check that the work is worth it."
    )
    return Finding("zombie", "over_budget", reason, "high")


def _runaway(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    rule = rules.runaway
    tally.drop(issue.meter.runs, moment.now - rule.window)
    if (runs := tally.count(issue.meter.runs)) < rule.runs or not rule.enabled:
        return None
    reason = (
        f"{plural(runs, 'run')} finished within {spell_duration(rule.window)} and delivered "
        "nothing; stop whatever keeps starting them."
    )
    return Finding("zombie", "runaway", reason, "high")


def _long_run(issue: Issue, rules: Rules, moment: Moment) -> Finding | None:
    rule, started = rules.long_run, issue.started
    if not (started and rule.enabled):
        return None
    newest = max(run.running_since for run in started)
    watched = rules.sends_heartbeats and rules.silent_run.enabled
    for run in started:
        # A run that has gone quiet is `silent_run`'s business, or its end was lost.
        silent = watched and moment.now >= run.last_sign + rules.silent_run.escalate_after
        if silent or run.last_sign < newest:
            continue
        if moment.passed(run.running_since + rule.escalate_after):
            lasted = spell_duration(rule.escalate_after)
            reason = f"One run has lasted over {lasted}; check that it is getting somewhere."
            return Finding("zombie", "long_run", reason, "medium", run_id=run.id)
    return None
