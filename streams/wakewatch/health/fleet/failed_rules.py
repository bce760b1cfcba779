"""A plugin's rule that has been set aside no longer watches, and a person must know that."""

from wakewatch.health.fleet import groups
from wakewatch.health.fleet.records import Case, Group
from wakewatch.health.fleet.tags import tag
from wakewatch.health.fleet.view import View
from wakewatch.health.moment import Moment
from wakewatch.health.signals import Standing


def on_report(view: View, case: Case, before: Standing) -> None:
    """One incident for each rule lists the issues on which it has failed. It holds none back."""
    for name in sorted({*before.set_aside, *case.standing.set_aside}):
        error = case.standing.set_aside.get(name)
        if group := view.group("plugin_failed", case.fleet, name):
            view.touch(group)
            if name not in before.set_aside:
                groups.list_issue(view, group, case.issue_id)
        elif error and view.rules(case.fleet).plugin_failed.enabled:
            group = groups.start(view, "plugin_failed", case.fleet, name)
            group.last_error = error
            groups.list_issue(view, group, case.issue_id)
            reason = (
                f"The rule {name} raised {error}, and no longer watches the issues on which it "
                "does so; mend the plugin and restart."
            )
            groups.announce(view, group, reason)


def review(view: View, group: Group, moment: Moment) -> None:
    """End the incident once the rule has been set aside nowhere for a while."""
    if view.keys(tag("set aside", group.fleet, group.subject)):
        group.recovering_since = None
    elif groups.has_recovered(view, group, moment):
        groups.end(view, group, "recovered")
