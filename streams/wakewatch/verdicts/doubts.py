"""Reasons not to believe a statement of completion: a step left, a hedge, a sign of an error.

One suspicious word is enough, and so is anything after the statement that `reports` does not know.
A needless doubt only passes the session on, while a missed one calls unfinished work finished.
"""

import re

from wakewatch.verdicts.phrases import CLAUSE, REPORTED, Phrases, Statement
from wakewatch.verdicts.prose import BLANK, Prose, Sentence
from wakewatch.verdicts.reports import first_unrecognised

_TROUBLE = (
    r"errors?|fail(s|ed|ing|ures?)?|exceptions?|crash(es|ed|ing)?|conflicts?|regressions?"
    r"|time-?outs?|problems?|blockers?"
)
_COURTESY = (
    r"(please |just )?let me know (if|should) "
    r"(you (need|have|want|would like)(?! me| to)|there is|there are|anything)[^,;]*"
    r"|feel free to (ask|reach out)[^,;]*"
    r"|if you (need|have) (any|more|further)[^,;]*(, (please |just )?(let me know|ask))?"
)
_NO_TROUBLE = (
    rf"(no|zero|0|without( any)?) (\w+ ){{0,2}}?({_TROUBLE}|issues|warnings)"
    rf"( (or|and) (\w+ )?({_TROUBLE}))?( remain(s|ing)?| left)?"
    rf"|({_TROUBLE}): (0|none)|no longer \w+|(none|nothing) (failed|broke)|error-free"
)
_HARMLESS = Phrases(
    _COURTESY,
    _NO_TROUBLE,
    r"(no|nothing)( (further|more|else|other|additional|remaining|outstanding|pending))*"
    r"( (actions?|work|steps?|changes|tasks?|items|follow-?ups?))?( (is|are|was|were))?"
    r"(( left| remaining)? (for me )?to do| (needed|required|necessary|left|remain(s|ing)?))",
    r"no (further|more|remaining|outstanding|pending) (actions?|work|steps|tasks|items)",
    r"(ready|awaiting|waiting)( for)? (your |human |code )?review|as (expected|needed)",
    r"(retry|timeout|skip|cancel\w*) (logic|handling|policy|support|mechanism|option|flag|button)",
    r"((i am|is|i will) (now )?)?(exit|exiting|session ending|shutting down|signing off"
    r"|(end|clos)ing (the |this )?session)",
    r"(ready to|proceed (to|with)) (terminat|end|conclud)\w* (the|this) (conversation|session)",
    r"still pass(es|ing)?|(after|before) (the|this|my) (fix|change)|read-only|as well",
    r"(by|after) (?!waiting)\w+ing|(tests?|checks|suites?) (are |is )?(now |all )*passing",
)
_NOT_A_VERB = r"(?!(no|every|some|any)thing|during|existing|string|\w+ing (pass|is|was|and|tests))"
_DOUBT = Phrases(
    # More is to come.
    r"will|shall|going to|about to|let me|let us|next|plan(ning)? to|intend|wants? to|time to",
    r"needs?|needed|must|ha(ve|s) to|should|ought|requires?|please|make sure|be sure|remember to",
    r"ready (to|for)|proceed\w*|continu\w+|mov(e|ing) on|on ?to the|start(ing|ed)|begin\w*|try\w*",
    r"retry\w*|re-?run|(i|we) (can|now)(?! (now )?(confirm|conclude|consider|have))",
    rf"(am|we are) (\w+ )?\w+ing|{CLAUSE}(now |just |currently |also )?{_NOT_A_VERB}\w+ing(?!:|$)",
    rf"{CLAUSE}(verif|check|runn|push|commit|deploy|investigat|look|work|build|rebas)\w*ing$",
    rf"^(to \w+, )?(run|verify|restart|apply|deploy|merge|push|install) (the|it|a|this|{BLANK})",
    r"to (follow|come|go|fix|be done)$|time for|now (the|for|to|on)|afterwards?",
    r"(is|are) queued$|question|second (bug|issue|problem)",
    r"(is|are) (\w+ )?(running|being|building|deploying|executing)|in the background|currently",
    r"still|yet|remain\w*|left|outstanding|pending|to-?do|to do|tbd|wip|in progress|under ?way",
    r"a?wait\w*|hold on|hang on|stand by|one (more|last|moment)|last (step|thing)|final step",
    r"triggered|kicked off|launched|(i|have) asked|expect|changes requested",
    r"later|tomorrow|soon|shortly|follow[ -]?up|the rest|the others?|another|subsequent\w*|then$",
    r"again$",
    # It is only a part, or only so on a condition.
    r"but|however|(al)?though|except|apart from|aside from|other than|besides|modulo|minus",
    r"almost|nearly|most(ly)?|largely|basically|essentially|partial\w*|partly|half\w*",
    r"(step|phase|part|stage|round|batch|iteration|milestone) (\d+|one|two|three)|first (\w+ )?is",
    r"(?P<some>\d+)( of (the )?| out of |/)(?!(?P=some)\b)\d+",
    r"\d\d?% (done|complete)|complete, \d\d?%|missing|lacks?|lacking|draft",
    r"so far|for now|once|until|unless|assuming|provided that|as soon as|whether",
    r"subject to|locally|only|few|caveats?|by accident|accidentally",
    r"skip\w*|defer\w*|postpon\w+|stub\w*|placeholders?",
    r"un(finished|tested|verified|committed|pushed)|(is|are) un(?!changed|affected)\w+ed",
    r"incomplete|(re-?open|revert|cancel|dequeu|disabl)\w*|roll(ed)? ?back|dry[ -]run|simulat\w+",
    # It is denied, unsure or taken back.
    r"not|no|never|nothing|none|nobody|cannot|unable|hardly|far from|instead",
    r"think|thought|believe|guess|hope\w*|seem\w*|appears?|probably|maybe|perhaps|likely|unsure",
    r"might|may|would|could|actually|oops|hmm+|forg[eo]t\w*|missed|kidding|prematurely|mistake\w*",
    rf"{REPORTED}|definition|goal|objective|^expected|template|someone else|previous(ly)?|earlier",
    unless=_HARMLESS,
)
_CONDITION = Phrases(r"if|when(ever)?|after|before|first|then", unless=_HARMLESS)
_LEADING_CONDITION = Phrases(r"^(if|when|after|before|then)", unless=_HARMLESS)

_CHANGE = Phrases(
    r"^(i (have )?)?(also )?(added|modified|changed|updated|replaced|removed|renamed|refactored"
    r"|rewrote|introduced|moved|extracted|corrected|implemented|fixed)",
    rf"^((the )?(\w+|{BLANK})( \w+)? now|{BLANK}:( now)?) (adds|returns|uses|handles|accepts"
    r"|supports|validates|checks|reads|rejects|raises)",
    r"^(this|that|the (fix|change|patch)) (ensures|prevents|avoids|allows|makes|keeps|lets|fixes)",
)
_ABOUT_THE_WORK = Phrases(
    r"i|we|me|us|you|but|however|(al)?though|yet|still|except|only \w+ of|so far|for now|todo",
    r"will|next|remain\w*|left|pending|rest|first|half|part\w*|some|most|stub\w*|placeholders?",
    r"needs?|not (\w+ )?\w+ed|un\w+ed|\d+ of|now \w+ing|later|wait\w*|should|hope\w*|accident\w*",
    r"\w+, \w+ing|\w+; \w+",
)
_BARE = Phrases(r"^(ok(ay)?, |that is |it is )?(done|finished|completed?)")
_PLAN = Phrases(r"first|then|after that|start(ing)? (with|by)|(step|phase|part) \d+|\d+ of \d+")
_ASKING = Phrases(r"if|unless|once|please|let us|let me|not|cannot", unless=_HARMLESS)

_ERROR = Phrases(
    rf"{_TROUBLE}|\w+(error|exception)|errored|err|traceback|stack ?trace|fatal|panic\w*|segfault",
    r"segmentation fault|denied|forbidden|unauthori[sz]ed|refused|rejected|timed out|broke|broken",
    r"abort\w*|kill(ed)?|hung|hangs?|out of memory|oom|not permitted",
    r"invalid (token|key|credentials)|unreachable|unavailable|not found|no such file|no space",
    r"(could|did|does|do) not (\w+ )?(work|pass|compile|build|start|run|connect|apply)|could not",
    r"cannot|unable|stuck|blocked|wrong|unsuccessful\w*|corrupt\w*|troubles?|r[au]n(ning)? into",
    r"unfortunately|sadly|sorry|no luck|died|froze|blew up|mismatch\w*|snag",
    r"(is|are|went) (red|down)",
    r"rate[ -]limit(ed| exceeded| hit)|quota|expired|exit(ed)?( with)?( code| status)? [1-9]\d*",
    r"non-?zero|(http|status|returned|got|got a|with|with a) [45]\d\d|e(noent|acces|perm|conn\w+)",
    unless=Phrases(
        _NO_TROUBLE,
        r"(error|exception|failure|timeout)[ -](handling|handlers?|messages?|codes?|paths?|cases?)",
        rf"(fixed|resolved|fixes|solved) (the |all |a |an |both |\d+ )*"
        rf"([\w-]+ ){{0,2}}?({_TROUBLE})",
        r"previously failing|regression (tests?|suite|coverage)",
        r"problem (is|was|has been) (now )?(fixed|resolved|solved)",
    ),
)
_ERROR_MARKS = re.compile("[\u274c\u26d4\u26a0\u2717\u2718\U0001f6a8\U0001f534]")


def doubt(sentences: list[Sentence], statement: Statement) -> Sentence | None:
    """A sentence that leaves a step, or that limits, hedges or takes back the statement."""
    for sentence in sentences:
        if sentence == statement.sentence:
            plain, conditions = sentence.plain, _CONDITION
        else:
            plain, conditions = _without_behaviour(sentence.plain), _LEADING_CONDITION
        if _DOUBT.search(plain) or conditions.search(plain):
            return sentence
    return first_unrecognised(
        Sentence(it.said, _HARMLESS.remove(_without_behaviour(it.plain)))
        for it in statement.sequel(sentences)
    )


def unfinished_plan(earlier: Prose, statement: Statement) -> Sentence | None:
    """After "First the parser, then the docs", a bare "Done" may speak of the first step only."""
    return _PLAN.first(earlier.sentences) if _BARE.search(statement.sentence.plain) else None


def sign_of_error(message: Prose) -> Sentence | None:
    """A sentence that speaks of an error, or quotes one."""
    for sentence in message.with_quotations:
        if _ERROR.search(sentence.plain) or _ERROR_MARKS.search(sentence.said):
            return sentence
    return None


def leaves_it_to_others(message: Prose) -> bool:
    """Whether it asks for something, or makes its end depend on someone's consent."""
    return bool(message.question or _ASKING.first(message.sentences))


def _without_behaviour(plain: str) -> str:
    """In "Added a guard so that it does not retry", the last words are about the code."""
    change = _CHANGE.search(plain)
    if not change or _ABOUT_THE_WORK.search(plain[change.end() :]):
        return plain
    return change[0]
