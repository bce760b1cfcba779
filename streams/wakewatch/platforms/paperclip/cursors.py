"""The follower's memory on the cursors topic: a record for each company and each watched issue."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from wakewatch.platforms.paperclip.memory import CompanyMemory, IssueMemory
from wakewatch.platforms.paperclip.tail import Tail
from wakewatch.settings.paperclip import PaperclipSettings

_OURS = "paperclip"


def key_of(company_id: str, *issue_id: str) -> str:
    """The key of a company's record, or of an issue's."""
    return "/".join((_OURS, company_id, *issue_id))


def restore(stored: Mapping[str, bytes], paperclip: PaperclipSettings) -> dict[str, Tail]:
    """Each company's tail, where it stopped."""
    companies: dict[str, CompanyMemory] = {}
    issues: dict[str, dict[str, IssueMemory]] = defaultdict(dict)
    for key, value in stored.items():
        match key.split("/"):
            case [owner, company_id] if owner == _OURS:
                companies[company_id] = msgspec.json.decode(value, type=CompanyMemory)
            case [owner, company_id, issue_id] if owner == _OURS:
                issues[company_id][issue_id] = msgspec.json.decode(value, type=IssueMemory)
    return {it: Tail(it, paperclip, memory, issues[it]) for it, memory in companies.items()}


def changes_of(tail: Tail) -> dict[str, bytes | None]:
    """What to store, in order.

    The company comes first, with the cursor from which the present reading began. However few of
    the records survive a crash, each issue then remembers every fact that will be read again.
    """
    mapping, company_id = tail.mapping, tail.company_id
    changes: dict[str, bytes | None] = {key_of(company_id): msgspec.json.encode(mapping.company)}
    for issue_id in mapping.changed:
        issue = mapping.issues.get(issue_id)
        changes[key_of(company_id, issue_id)] = msgspec.json.encode(issue) if issue else None
    mapping.changed.clear()
    return changes
