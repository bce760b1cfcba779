"""Session triage: has a session finished, stopped for good, or neither for certain?

Tier 1 weighs the last words against the facts of the turn. Tier 2 adds how long the session has
been quiet, and any tool loop. Both are pure; a model may come after them.
"""

from collections.abc import Mapping
from typing import Any, Literal

from wakewatch.settings.base import MINUTE, spell_duration
from wakewatch.settings.tool_loop import ToolLoopRule
from wakewatch.settings.triage import TriageSettings
from wakewatch.verdicts import completion, doubts, loops, stops
from wakewatch.verdicts.phrases import Statement
from wakewatch.verdicts.prose import Prose, excerpt
from wakewatch.verdicts.sessions import Answer, Role, Session
from wakewatch_schemas import ToolCall

MAX_MESSAGE = 16_000
"""Characters. A longer message is not read, so nothing is concluded from it."""

_CLOCK_SKEW = MINUTE
_DEFAULTS = TriageSettings()
_SIGN_OFF = "TERMINATE"
"""The word with which agents in a group chat end it."""
DEEDS = {
    "task": "its task is done",
    "pull_request": "its pull request exists",
    "merge": "the merge is scheduled or made",
}
_FOR = {
    "tests_passed": "its tests passed",
    "committed": "it made a commit",
    "pull_request": "it opened a pull request",
}
_AGAINST = {
    "denied": "a tool was denied",
    "tests_failed": "its last run of tests failed",
    "last_call_failed": "its last tool call failed",
}


def triage(
    session: Session | Mapping[str, Any],
    settings: TriageSettings = _DEFAULTS,
    *,
    tier: Literal[1, 2] = 2,
) -> dict[str, str]:
    """`{"verdict", "reason"}` for a session, stopping after the given tier.

    Raises `ValueError` if a field has the wrong type. An absent field only gives `escalate`.
    """
    return decide(Session.model_validate(session), settings, tier=tier)._asdict()


def decide(session: Session, settings: TriageSettings, *, tier: int = 2) -> Answer:
    """The answer of the first tier that settles the session, or else of the last one asked."""
    role = session.role(settings)
    obstacle = why_never_settled(session, role)
    answer = Answer("escalate", obstacle) if obstacle else _first_tier(session, role)
    if tier == 1 or answer.verdict != "escalate" or session.missing:
        return answer
    return _second_tier(session, role, answer, may_settle=not obstacle)


def why_never_settled(session: Session, role: Role) -> str | None:
    """Why no tier, and no model, may settle the session, if that is so."""
    messages = session.last_messages
    if session.status == "busy":
        return "The session is busy."
    if role.done_when == "never":
        return f"The tag {excerpt(role.tag)} is that of a session that never finishes."
    if session.missing:
        return f"The session's metadata lacks {', '.join(session.missing)}."
    if session.status != "idle":
        return f"The status {excerpt(session.status or '')} is neither busy nor idle."
    if session.quiet_for < -_CLOCK_SKEW:
        return "The session's last activity is later than the snapshot."
    if not messages:
        return "The session has no text."
    if messages[-1].role != "assistant" or session.messages[-1].role == "user":
        return "The last message is not the assistant's."
    return None


def _first_tier(session: Session, role: Role) -> Answer:
    texts = _texts(session)
    if any(len(it) > MAX_MESSAGE for it in texts):
        return Answer("escalate", f"A message is over {MAX_MESSAGE:,} characters long.")
    *earlier, last = map(Prose, texts)
    if session.facts.denied and (request := stops.request_for_permission(last, denied=True)):
        return Answer("errored", f"A tool was denied, and it asks {excerpt(request.said)}.")
    succeeded = session.run_status == "succeeded"
    if (succeeded or last.status) and (why := stops.stop_by_the_facts(last, session.facts)):
        return Answer("errored", f"Its turn ended in a failure, saying {excerpt(why.said)}.")
    if last.trails_off:
        return Answer("escalate", f"The last message ends in an ellipsis: {excerpt(last.ending)}.")
    if question := last.question:
        return Answer("escalate", f"The last message asks a question: {excerpt(question)}.")
    if not last.status and last.is_foreign:
        return Answer("escalate", f"The last message is not English prose: {excerpt(last.ending)}.")
    if last.is_cut_off:
        return Answer("escalate", f"The last message may be cut off at {excerpt(last.ending)}.")
    done = completion.statement_of_completion(last, role, session.facts, succeeded)
    if not done and (request := stops.request_for_permission(last, denied=False)):
        return Answer("errored", f"The session waits for a permission: {excerpt(request.said)}.")
    if stop := stops.statement_of_stop(last, session.facts):
        if other := done.sentence if done else stops.sign_of_going_on(last, stop):
            return Answer("escalate", f"The stop may not be final, given {excerpt(other.said)}.")
        said = excerpt(stop.sentence.said)
        return Answer("errored", f"The session stopped for good, saying {said}.")
    if done:
        return _weigh(session, role, done, last, earlier)
    deed, ending = DEEDS[role.done_when], excerpt(last.ending)
    ended_well = succeeded and not _fact_against(session, last)
    if ended_well and role.done_when == "task" and doubts.is_answer(last):
        return Answer("finished", f"Its run succeeded, and ended with an answer: {ending}.")
    return Answer("escalate", f"It says neither that {deed} nor that it gave up: {ending}.")


def _weigh(
    session: Session, role: Role, done: Statement, last: Prose, earlier: list[Prose]
) -> Answer:
    """Whether to believe that the work is done. Trouble on the way is over once facts show it."""
    said = excerpt(done.sentence.said)
    if objection := _fact_against(session, last):
        return Answer("escalate", f"It says {said}, but {objection}.")
    shown = "".join(f", and {it}" for fact, it in _FOR.items() if getattr(session.facts, fact))
    shown += ", and its exit signal agrees" if last.status and done.is_outright else ""
    is_sure = session.run_status or done.is_outright or doubts.CHECKED.first(last.sentences)
    is_seen = bool(shown or session.facts.edited or (last.is_summary and is_sure))
    doubt = doubts.doubt(last, completion.sentences_for(last, role), done, is_seen)
    if doubt := doubt or (doubts.unfinished_plan(earlier[-1], done) if earlier else None):
        return Answer("escalate", f"Work may be left, given {excerpt(doubt.said)}.")
    if not (shown or last.status) and (
        error := next(filter(None, map(doubts.sign_of_error, earlier)), None)
    ):
        return Answer("escalate", f"There is a sign of an error in {excerpt(error.said)}.")
    shown = shown or (", and it changed a file" if session.facts.edited else "")
    return Answer("finished", f"The session says that {DEEDS[role.done_when]}: {said}{shown}.")


def _fact_against(session: Session, last: Prose) -> str | None:
    if session.run_status not in (None, "succeeded"):
        return f"its run's status is {session.run_status}"
    if last.status not in (None, "complete"):
        return "its status block says that there is more to do"
    return next((words for fact, words in _AGAINST.items() if getattr(session.facts, fact)), None)


def _second_tier(session: Session, role: Role, first: Answer, may_settle: bool) -> Answer:
    """What time and the tools add: a verdict, or else more evidence for whoever looks next."""
    quiet = spell_duration(max(session.quiet_for, 0))
    overdue = session.quiet_for > (session.idle_threshold_minutes or 0) * MINUTE
    loop = _tool_loop(session)
    tools_failed = loop is not None or any(call.error for call in session.tool_calls[-1:])
    if may_settle and overdue and not tools_failed and _signed_off(session, role):
        reason = f"The session signed off with {_SIGN_OFF}, and has been idle for {quiet}."
        return Answer("finished", reason)
    notes = f"; it {loop.reason}" if loop else ""
    notes += f"; it has been quiet for {quiet}, which is past its threshold" if overdue else ""
    return Answer("escalate", f"{first.reason[:-1]}{notes}.")


def _signed_off(session: Session, role: Role) -> bool:
    """Whether it ended a group chat about its task, with no error and no request."""
    texts = _texts(session)
    is_over = role.done_when == "task" and texts[-1].rstrip().endswith(f"\n{_SIGN_OFF}")
    if not is_over or any(len(it) > MAX_MESSAGE for it in texts):
        return False
    *_, last = messages = [Prose(it) for it in texts]
    is_open = last.is_cut_off or doubts.leaves_it_to_others(last) or _fact_against(session, last)
    return not (is_open or any(map(doubts.sign_of_error, messages)))


def _texts(session: Session) -> list[str]:
    """The last messages. A bare sign-off belongs to what the assistants said just before it."""
    *earlier, last = session.last_messages
    texts = [message.text for message in earlier]
    if last.text.strip() == _SIGN_OFF and earlier and earlier[-1].role == "assistant":
        return [*texts[:-1], f"{texts[-1].rstrip().removesuffix(_SIGN_OFF)}\n{_SIGN_OFF}"]
    return [*texts, last.text]


def _tool_loop(session: Session) -> loops.Loop | None:
    state, rule = loops.LoopState(), ToolLoopRule()
    for call in session.tool_calls:
        event = ToolCall.model_construct(**call.model_dump(exclude={"at_ms"}))
        loops.observe(state, event, (call.at_ms or 0) / 1000, rule)
    return loops.looping(state, rule)
