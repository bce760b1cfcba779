"""Whether a message says that the work is done.

The statement must have one of a few known forms, start a clause, and have the whole of the role's
work as its subject. `doubts` then looks for any reason not to believe it.
"""

import re
from itertools import pairwise

from wakewatch.verdicts.phrases import END, Phrases, Statement
from wakewatch.verdicts.prose import BLANK, Prose, Sentence
from wakewatch.verdicts.reports import is_report
from wakewatch.verdicts.sessions import Role

_LABEL = r"(final |task |current )?(status|result|summary|update|outcome|conclusion|verdict)"
_START = (
    rf"(?:^|(?<=[,;] )|(?<=\band )|(?<=\bso )|^{_LABEL}: |(?<=done: )"
    r"|(?:i|we) (?:can |have )?(?:all )?(?:confirm|conclude|agree)(?:e?d)? that )"
)
_FULLY = r"((now|all|also|fully|successfully|completely|finally|just|already) ){0,2}"
_I = rf"((i|we) {_FULLY}(have )?)?{_FULLY}"
_IS = rf"((is|are|was|were|(has|have) {_FULLY}been|has|have) )?{_FULLY}"
_THE = r"(all (of )?)?((the|this|my|our|your|these|both) )?"
_ASKED = r"((assigned|requested|planned|whole|entire|documentation|implementation|review) )?"
_REQUESTED = r"(that )?(you|was) (asked for|requested)"
_TASK = r"(tasks?|work( items)?|job|assignment|mission|ticket)"
_WORK = (
    rf"({_TASK}|implementation|changes?|edits|fix(es)?|feature|refactor(ing)?|migration|upgrade"
    r"|(code )?review|audit|clean-?up|(bug ?)fix|rename|port|conversion)"
)
_WHICH = r"( (here|(on|for|in|from) (this |the )?(issue|ticket|task|pr|session)?( ?#?\d+)?))?"
_ITEMS = r"(step|item|(sub)?task)s?( on the (check)?list)?"
_DONE = r"(done|completed?|finished|accomplished|wrapped up)"
_TAIL = (
    rf"( (successfully|now|here|in full|as (requested|specified|described)))?"
    rf"({END}|(?= with(out)? ))"
)

_TASK_DONE = Phrases(
    rf"{_START}{_THE}{_ASKED}{_WORK}{_WHICH} {_IS}({_DONE}|(?<=fully )implemented){_TAIL}",
    rf"{_START}(the|this|my) \w+ (update|rewrite) {_IS}{_DONE}{_TAIL}",
    rf"{_START}{_THE}{_ASKED}(changes|edits) {_IS}(made|applied|committed and pushed){_TAIL}",
    rf"{_START}all (of )?(the )?(\w+ )?{_ITEMS} {_IS}{_DONE}{_TAIL}",
    rf"{_START}{_I}(completed|finished) (all (of )?(the )?(\w+ )?|every ){_ITEMS}{_TAIL}",
    rf"{_START}((i|we) (am|are|have) |everything ({_REQUESTED} )?{_IS}"
    rf"|all {_IS}){_FULLY}{_DONE}(?! with){_TAIL}",
    rf"{_START}(i am|we are) (all set|(done|finished) with (the|this|my) {_TASK}){_TAIL}",
    rf"^({_LABEL}: )?(ok(ay)?, |that is |it is )?{_FULLY}({_DONE}|all set)(?!:| with (?!no"
    rf"|0)){_TAIL}",
    rf"{_START}{_I}(completed|finished|accomplished|wrapped up) "
    rf"({_THE}{_ASKED}{_WORK}{_WHICH}|everything)({_TAIL}|(?= to )|(?<=task)(?= of )"
    rf"|(?<=ation)(?= of ))",
    rf"{_START}{_I}(completed|finished) implementing {_THE}{_ASKED}{_WORK}{_TAIL}",
    rf"{_START}{_I}(made|implemented|applied) all (of )?(the )?{_ASKED}{_WORK}{_TAIL}",
    rf"{_START}{_I}(implemented|made) the requested {_WORK}{_TAIL}",
    rf"{_START}everything {_REQUESTED} {_IS}(implemented|delivered|in place){_TAIL}",
    rf"{_START}{_I}(implemented|delivered|done) everything {_REQUESTED}{_TAIL}",
    rf"{_START}(this|that) (completes|concludes|finishes|wraps up) {_THE}{_ASKED}{_WORK}{_TAIL}",
    rf"{_START}(i|we) (can )?(now )?consider (the|this) {_TASK} {_DONE}{_TAIL}",
)
_FIXED = Phrases(
    rf"{_START}{_I}(fixed|resolved|solved) (the|this) (reported )?(issue|bug|problem)",
    rf"{_START}{_I}implemented (the|this) (feature|fix|changes?){_TAIL}",
    rf"{_START}(the |this )?(issue|bug|problem)( #\d+)? {_IS}(fixed|resolved|solved){_TAIL}",
)
_CHECKED = Phrases(
    r"verified|confirmed|(tests?|suite|checks|ci) (now |is |are |all )*(pass(es|ed|ing)?|green)"
)

_NUMBER = r"(,? \(?(pr )?#\d+\)?){0,2}"
_PR = rf"((the|a|my|this) )?(new |draft )?(pr|#\d+){_NUMBER}"
_PR_TAIL = (
    rf"({END}|(?= (successfully|for|against|with|from|at|as|that|which|via|targeting|titled|closing"
    rf"|using|{BLANK}|on (pr|#\d+|git\w+|branch)|to (fix|address|resolve|close|add|implement)"
    rf"|(in|on|to|into) (the )?(main|master|develop|trunk|base|release|upstream|{BLANK}))(?!\w)))"
)
_PR_WHICH = r"( (for|of) (this |the )?(issue|fix|pr)?( ?#?\d+)?)?"
_OPENED = r"(created|opened|submitted|raised|filed|published)"
_PR_EXISTS = Phrases(
    rf"{_START}{_I}{_OPENED} {_PR}{_PR_TAIL}",
    rf"{_START}{_PR}{_PR_WHICH} {_IS}({_OPENED}|merged){_PR_TAIL}",
    rf"{_START}{_PR}{_PR_WHICH} (is (now )?(open|up|live)|(now |already )?exists){_PR_TAIL}",
    rf"{_START}(the )?pr #\d+ is (now )?ready for review",
    rf"{_START}{_I}{_OPENED} (the|this|my) {_WORK} (as|in) {_PR}{_PR_TAIL}",
    r"(is|are) (now )?(up|open|submitted) (as|in|at) pr #\d+",
    r"^((here is )?the )?pr( url| link| is here)?: (pr )?#\d+$",
)
_MERGED = r"((squash|rebase|auto)[ -])?merged"
_MERGE_MADE = Phrases(
    rf"{_START}{_PR}:? {_IS}(\w+ed and )?({_MERGED}|landed){_PR_TAIL}",
    rf"{_START}{_I}({_MERGED}|landed) {_PR}{_PR_TAIL}",
    rf"^{_FULLY}{_MERGED}( successfully| (in)?to (main|master|{BLANK}))?{END}",
    rf"{_START}(the )?(pr (#\d+ )?)?((squash|rebase|auto)[ -]?)?merge{_PR_WHICH} {_IS}"
    rf"(scheduled|queued|{_DONE}|succeeded|successful|went through)({_PR_TAIL}|(?= ~))",
    rf"{_START}auto[ -]?merge{_PR_WHICH} {_IS}(enabled|armed|set|on)"
    rf"(?! for (the )?(repo|project|org))({_PR_TAIL}|(?= ~))",
    rf"{_START}{_I}(scheduled|queued|enabled) (the |an? )?(pr |(squash|rebase|auto)[ -]?)?merge"
    rf"{_PR_WHICH}({_PR_TAIL}|(?= ~))",
    rf"{_START}{_I}(scheduled|queued) {_PR} (for|to) (be )?(auto[ -]?)?merg(e|ed|ing)",
    rf"{_START}{_PR} {_IS}(scheduled|queued|set) (for|to) (be )?(auto[ -]?)?merg(e|ed|ing)",
    rf"{_START}({_PR} {_IS}(in|added to)|{_I}added {_PR} to) the merge queue",
)
_STATEMENTS = {"task": _TASK_DONE, "pull_request": _PR_EXISTS, "merge": _MERGE_MADE}
_MENTIONS = {
    "merge": r"(?<!issue )(?<!closes )(?<!fixes )#(\d+)",
    "pull_request": r"(?:issue #?|(?:closes|fixes|resolves) #)(\d+)",
}
_LEAD_IN = Phrases(
    r"ok(ay)?|great|good|perfect|excellent|alright|right|yes|so|and|thus|therefore|finally|now",
    r"with that|in (short|summary|conclusion)|that is (it|all|everything)|the (fix|change|work)",
)
_SCHEDULED = Phrases(r"scheduled|queued?|auto[ -]?merge")
_SCHEDULED_LATER = Phrases(r"(when|once|after|as soon as) .{0,80}(scheduled|queued|enabled)")
_UPON_CHECKS = Phrases(
    r"(when|once|after|as soon as|pending) (all |the |its |required |status )*(ci|checks|pipeline)"
    r"( checks)?( (pass(es)?|succeeds?|completes?|(is|are|goes|go|turns?) green))?",
    r"will (be )?(auto[ -]?|automatically )?(merged?|land|happen|complete|go in)( automatically"
    r"| itself| it)?",
)


def statement_of_completion(message: Prose, role: Role) -> Statement | None:
    """The first sentence that says that this role's work is done."""
    sentences = sentences_for(message, role)
    own = [it for before, it in pairwise([None, *sentences]) if it and not _introduces(before)]
    forms = [_STATEMENTS[role.done_when]]
    if role.done_when == "task" and says_checked(message):
        forms.append(_FIXED)
    return next(filter(None, (_statement(it, form, role) for form in forms for it in own)), None)


def sentences_for(message: Prose, role: Role) -> list[Sentence]:
    """A scheduled merge waits for its checks by nature, so that is no condition and no step."""
    if role.done_when != "merge" or not _SCHEDULED.first(message.sentences):
        return message.sentences
    return [
        it
        if _SCHEDULED_LATER.search(it.plain)
        else Sentence(it.said, _UPON_CHECKS.remove(it.plain))
        for it in message.sentences
    ]


def says_checked(message: Prose) -> bool:
    """Whether it says that the result was tested."""
    return _CHECKED.first(message.sentences) is not None


def _introduces(sentence: Sentence | None) -> bool:
    """What follows a line such as "It printed:" is quoted, though it has no marks."""
    if sentence is None or not sentence.plain.endswith(":"):
        return False
    return not re.fullmatch(rf"{_LABEL}:", sentence.plain)


def _statement(sentence: Sentence, form: Phrases, role: Role) -> Statement | None:
    """Not so in "One push and we are done", nor of another's pull request or issue."""
    found = form.search(sentence.plain)
    if not found:
        return None
    before = _LEAD_IN.remove(sentence.plain[: found.start()])
    if re.search(r"\w", before) and not is_report(before.replace("~", "").strip(" ,;")):
        return None
    if (mention := _MENTIONS.get(role.done_when)) and role.number:
        named = re.findall(mention, found[0]) or re.findall(mention, sentence.plain)
        if named and role.number not in named:
            return None
    return Statement(sentence, sentence.plain[found.end() :])
