"""Whether a message says that the work is done, outright or by the facts that it reports.

`doubts` then looks for any reason not to believe it.
"""

import re
from itertools import pairwise

from wakewatch.verdicts.doubts import CHECKED, DEED, is_report
from wakewatch.verdicts.phrases import END, Phrases, Statement
from wakewatch.verdicts.prose import BLANK, Prose, Sentence
from wakewatch.verdicts.sessions import Role
from wakewatch_schemas import TurnFacts

_LABEL = r"(final |task |current )?(status|result|summary|update|outcome|conclusion|verdict)"
_START = rf"(?:^|(?<=[,;] )|(?<=\band )|(?<=\bso )|^{_LABEL}: )"
_FULLY = r"((now|all|also|fully|successfully|just|already) ){0,2}"
_I = rf"{_START}((i|we) {_FULLY}(have )?)?{_FULLY}"
_IS = rf"((is|are|was|were|(has|have) {_FULLY}been|has|have) )?{_FULLY}"
_WORK = (
    r"(all (of )?(the )?(\w+ ){0,4}(step|item|(sub)?task|change|fixe)s|everything( you asked for)?"
    r"|(all (of )?)?((the|this|my|our|your) )?((assigned|requested) )?(tasks?|work|job|assignment"
    r"|session|rename|implementation|changes?|fix(es)?|feature|refactor(ing)?|migration|upgrade"
    r"|review))"
)
_DONE = r"(done|completed?|finished|wrapped up|all set)"
_TAIL = rf"( (successfully|now|here|as requested))?({END}|(?= with(out)? ))"
_TASK_DONE = Phrases(
    rf"{_START}({_WORK}( here| on this issue)? {_IS}|(i|we) (am|are|have) {_FULLY}|all ){_DONE}"
    rf"(?! with the (?!task|work)){_TAIL}",
    rf"^({_LABEL}: )?(ok(ay)?, )?{_FULLY}{_DONE}(?!: (\d|\w+,)| with (?!no|0)){_TAIL}",
    rf"({_I}(completed|finished|wrapped up)|^(this|that) (completes|concludes)) {_WORK}{_TAIL}",
    rf"{_START}(all|everything|the requested)[\w ]{{0,24}} {_IS}(implemented|made|addressed)"
    rf"{_TAIL}",
    rf"^(committed|pushed|commit ({BLANK} )?(succeeded|created))( all \d+ files| (as|to) \S+)?"
    rf"{_TAIL}",
)
_FIXED = Phrases(r"fixed|resolved|implemented|addressed")
_VERIFIED = Phrases(r"verified|confirmed")
_DID = rf"(?!{_DONE}){DEED}"
_CHANGED = Phrases(rf"{_I}{_DID}|{_IS}(?<=\w ){_DID}{END}")
_IS_DONE = rf"(is|are|been) {_FULLY}{_DONE}{END}"
_SUMS_UP = Phrases(rf"{_DID}|now|summary of|{_IS_DONE}|{_I}{_DONE}")

_PR = r"((the|a|my|this) )?(new |draft )?(pr|#\d+)(,? \(?(pr )?#\d+\)?){0,2}"
_WHICH = r"( (for|of) (this |the )?(issue|fix|pr)?( ?#?\d+)?)?"
_PR_TAIL = (
    rf"({END}|(?= (successfully|for|against|with|from|at|as|that|which|via|targeting|using|{BLANK}"
    rf"|~|on (pr|#\d+)|(in|on|to|into) (main|master|develop|trunk|{BLANK}))(?!\w)))"
)
_OPENED = r"(created|opened|submitted|raised|filed)"
_PR_EXISTS = Phrases(
    rf"{_I}{_OPENED} ({_WORK} as )?{_PR}{_PR_TAIL}",
    rf"{_START}{_PR}{_WHICH} ({_IS}({_OPENED}|merged)|is (now )?(open|up)|already exists)"
    rf"{_PR_TAIL}",
    r"^the \w+ is up as pr #\d+|^(here is the )?pr: pr #\d+$|^pr #\d+ is ready for review",
)
_MERGED = r"(((squash|rebase|auto)[ -])?merged|landed)"
_MERGE = rf"(the )?((squash|rebase|auto)[ -]?)?merge{_WHICH}"
_TO_MERGE = r"(for|to) (be )?(auto[ -]?)?merg(e|ed|ing)"
_MERGE_MADE = Phrases(
    rf"({_START}{_PR}:? {_IS}(\w+ed and )?{_MERGED}|{_I}{_MERGED} {_PR}){_PR_TAIL}",
    rf"^{_MERGED}{END}|({_START}{_PR} is (now )?in|{_I}added {_PR} to) the merge queue",
    rf"{_START}{_MERGE} {_IS}(scheduled|queued|{_DONE}|succeeded|successful){_PR_TAIL}",
    rf"{_START}auto[ -]?merge {_IS}enabled(?! for (the )?(repo|project|org)){_PR_TAIL}",
    rf"{_I}(scheduled|queued|enabled) ({_MERGE}{_PR_TAIL}|{_PR} {_TO_MERGE})",
    rf"{_START}{_PR} {_IS}(scheduled|queued) {_TO_MERGE}",
)
_FORMS = {"task": _TASK_DONE, "pull_request": _PR_EXISTS, "merge": _MERGE_MADE}
_MENTIONS = {
    "merge": r"(?<!issue )(?<!closes )(?<!fixes )#(\d+)",
    "pull_request": r"(?:issue #?|(?:closes|fixes|resolves) #)(\d+)",
}
_LEAD_IN = Phrases(r"ok(ay)?|great|good|perfect|excellent|yes|so|and|now|that is (it|everything)")
_UPON_CHECKS = Phrases(
    r"(?<!^)(when|once|after) (all |the |required )*(ci|checks)( (pass(es)?|succeed|is green))?",
    r"will (be )?(auto[ -]?)?(merged?|land|happen|complete)( automatically)?",
)


def statement_of_completion(
    message: Prose, role: Role, facts: TurnFacts, succeeded: bool = False
) -> Statement | None:
    """The first sentence that says that this role's work is done. Its run may have `succeeded`."""
    sentences = sentences_for(message, role)
    # What follows a line such as "It printed:" is quoted, though it has no marks.
    quoted = {it for a, it in pairwise(sentences) if a.plain[-1:] == ":" and not is_report(a.plain)}
    own = [it for it in sentences if it not in quoted]
    if statement := next(filter(None, (_statement(it, role) for it in own)), None):
        return statement
    if message.status == "complete" and role.done_when == "task":
        return Statement(Sentence(message.signal, ""), "", is_outright=False)
    opening, told = (own[:3], _SUMS_UP) if message.is_summary else (own[:2], _CHANGED)
    lead = CHECKED.first(opening[:1]) or told.first(opening) or CHECKED.first(opening)
    is_seen = facts.edited or facts.committed or facts.pull_request
    if is_seen and message.is_summary:
        lead = lead or next((it for it in own if is_report(it.plain.replace(BLANK, ""))), None)
    elif lead and not is_seen:  # a report alone needs both checks and detail, and a fix either
        is_whole = succeeded and re.search(_IS_DONE, lead.plain)
        signs = is_whole or facts.tests_passed or CHECKED.first(sentences), message.is_summary
        is_seen = any((*signs, _VERIFIED.first(own))) if _FIXED.search(lead.plain) else all(signs)
    is_enough = {"task": is_seen, "pull_request": facts.pull_request}.get(role.done_when)
    return Statement(lead, "", is_outright=False) if lead and is_enough else None


def sentences_for(message: Prose, role: Role) -> list[Sentence]:
    """A scheduled merge waits for its checks by nature, so that is no condition and no step."""
    if role.done_when != "merge" or not re.search("(?i)scheduled|queue|auto.?merge", message.text):
        return message.sentences
    return [Sentence(it.said, _UPON_CHECKS.remove(it.plain)) for it in message.sentences]


def _statement(sentence: Sentence, role: Role) -> Statement | None:
    """Not so in "One push and we are done", nor of another's pull request or issue."""
    if not (found := _FORMS[role.done_when].search(sentence.plain)):
        return None
    before = _LEAD_IN.remove(sentence.plain[: found.start()])
    if re.search(r"\w", before) and not is_report(before.replace("~", "").strip(" ,;")):
        return None
    if (mention := _MENTIONS.get(role.done_when)) and role.number:
        named = re.findall(mention, found[0]) or re.findall(mention, sentence.plain)
        if named and role.number not in named:
            return None
    return Statement(sentence, sentence.plain[found.end() :])
