"""What a turn's tool calls show of how it went. See `TurnFacts` in the contract.

The hook command imports this, so it needs only the standard library.
"""

import re
from collections.abc import Iterable

from wakewatch.platforms.digests import COMMAND, command_of

_ENDS = 4000
"""Characters from each end of a command or its output. A test run sums up at one of them."""
_LAUNCHER = r"(?:\w{2,8} (?:run|exec)|python[\d.]*|npx|bunx|timeout)"
_TESTS = re.compile(
    rf"{COMMAND}(?:{_LAUNCHER} (?:[-\d]\S{{0,40}} ){{0,4}}){{0,2}}(?:\S{{0,200}}/)?"
    r"(?:pytest|unittest|tox|jest|vitest|rspec|phpunit|ctest|(?:go|cargo|npm|pnpm|yarn|bun|deno"
    r"|make|just|mise|mix|mvnw?|gradlew?|dotnet|swift|flutter)(?: run| -\S{1,40}){0,4} test)\b"
)
_FAILED = re.compile(r"\b[1-9]\d{0,6} (?:fail|error)|\bFAIL|(?:Failures|Errors|Failed): +[1-9]")
_PASSED = re.compile(r"\b[1-9]\d{0,6} pass|^(?:ok|OK|PASS|Passed!)(?!\w)|\b0 failures|BUILD SUCC")
_OPENS = re.compile(rf"{COMMAND}(?:gh pr|glab mr) create\b")
_WRITES = re.compile(
    rf"{COMMAND}(?:sed -i|cat (?:<< ?\S{{1,40}} )?>>? ?[\"']?(?!/tmp/|/dev/)[\w./])"
    r"|\n\w{1,40}\.write_text\("
)
"""A shell command that writes a file, other than a scratch file or one named by a variable."""
_MAY_WRITE = re.compile(r"sed -i|cat [<>]|\.write_text")
_MAY_TEST = re.compile(r"test|tox|jest|rspec|phpunit")
"""Quick looks, which spare most commands the whole pattern."""
_PULL_REQUEST = re.compile(r"/(?:pull|merge_requests)/\d")
_REFUSED = re.compile(r"requires? approval|requested permissions to|^Permission to use .* denied")
_DELIVERED = {"edit": "edited", "commit": "committed"}
_OUTDATES = {
    "edited": "tests_passed",
    "committed": "denied",
    "tests_passed": "tests_failed",
    "tests_failed": "tests_passed",
}


def shown_by(arguments: object, printed: object, failed: bool) -> tuple[str, ...]:
    """The facts that one call shows, besides what it delivered.

    A pipe hides a command's exit status, and one in the background has none yet, so tests have
    passed only if their output says so.
    """
    text = printed if isinstance(printed, str) else ""
    if failed and _REFUSED.search(text[:300]):
        return ("denied",)
    if not (command := command_of(arguments)):
        return ()
    command, facts = f"\n{_ends(command)}", []
    if not failed and _MAY_WRITE.search(command) and _WRITES.search(command):
        facts.append("edited")
    if " create" in command and _OPENS.search(command) and _PULL_REQUEST.search(_ends(text)):
        facts.append("pull_request")
    if _MAY_TEST.search(command) and _TESTS.search(command):
        lines = reversed(_ends(text).splitlines())  # a test may log failures, so the last counts
        total = next((it for it in lines if _FAILED.search(it) or _PASSED.search(it)), None)
        if failed or total:
            failed = failed or bool(_FAILED.search(total or ""))
            facts.append("tests_failed" if failed else "tests_passed")
    return tuple(facts)


def note_call(facts: set[str], delivered: str | None, shown: Iterable[str], failed: bool) -> None:
    """Add what a call delivered and showed to its turn's facts, less what that outdates."""
    facts.discard("last_call_failed")
    for fact in (_DELIVERED.get(delivered or ""), *shown, "last_call_failed" if failed else None):
        if fact:
            facts.discard(_OUTDATES.get(fact, ""))
            facts.add(fact)


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"
