"""An issue that waits its turn behind its agent's other work has not been forgotten."""

from wakewatch.health.fleet.records import Case
from wakewatch.health.fleet.tags import tag
from wakewatch.health.fleet.view import View
from wakewatch.health.moment import Moment


def is_queued(view: View, case: Case, moment: Moment) -> bool:
    """Whether its run has not started, and its agent has lately been busy with something else."""
    rules = view.rules_of(case)
    if case.trouble != "never_started" or not rules.queue.enabled:
        return False
    agent_id = case.standing.agent_id
    busy = view.keys(tag("busy", case.fleet, agent_id))
    # While the agent is busy its last run ends no earlier than now, so look again in due course.
    free_since = moment.now if busy else view.agent(case.fleet, agent_id).stopped_at
    return not moment.passed(free_since + rules.never_started.escalate_after)
