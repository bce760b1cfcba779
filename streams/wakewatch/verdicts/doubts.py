"""Reasons not to believe that the work is done.

A needless doubt only passes the session on, while a missed one calls unfinished work finished. So
one suspicious word is enough, and so is a sentence that is not recognised as a report. Only where
a summary describes the change are "fails", "not" and "if" taken to be about the code.
"""

import re

from wakewatch.verdicts.phrases import CLAUSE, REPORTED, Phrases, Statement
from wakewatch.verdicts.prose import BLANK, Prose, Sentence

DEED = (
    r"(re-?)?(added|addressed|applied|approved|built|bumped|changed|checked|cleaned|closed|made|ran"
    r"|committed|completed|confirmed|converted|corrected|created|deleted|deployed|documented|done"
    r"|exported|extracted|filed|finished|fixed|generated|implemented|installed|linked|merged|moved"
    r"|modified|named|opened|posted|pushed|rebased|refactored|removed|replaced|resolved|saved|split"
    r"|simplified|submitted|tagged|tested|translated|updated|validated|verified|written|wrote)"
)
_CHECK = r"(tests?|suite|checks?|ci|lint\w*|build)"
CHECKED = Phrases(
    r"^(all|everything) (\w+ )?(clean(ly)?|green|good|pass(es)?)",
    rf"({_CHECK}|both)( \w+){{0,3}}:? (pass(es|ed|ing)?|green|clean|succeed\w+)",
)

_TROUBLE = r"errors?|fail(s|ed|ing|ures?)?|exceptions?|crash\w*|conflicts?|time-?outs?|problems?"
_HARMLESS = Phrases(
    r"(please )?let me know if (you (need|have|want|would like)(?! me| to)|there|anything)[^,;]*",
    rf"(no|zero|0|without( any)?) (\w+ ){{0,2}}?({_TROUBLE}|issues|warnings)|no longer \w+",
    r"(no|nothing)( (further|more|else|remaining))*( (actions?|work|steps?|changes|follow-?ups?))?"
    r"( (is|are|was|were))?(( left)? to (do|fix)| needed| required| left| remains?| failed)",
    r"no (further|more|remaining) (actions?|work|steps|tasks|items)|the unrelated[^,;]*",
    r"(ready for|awaiting)( your)? review|as expected|still pass(es|ing)?|(by|all) (?!wait)\w+ing",
    r"(error|exception|retry|timeout)[ -](handling|handlers?|messages?|logic)|exiting|signing off",
    r"let me (\w+ ){0,4}summar\w+|closing (this|the) session|session ending|feel free to ask.*",
    rf"(fixed|resolved) (the |all |an? |both |\d+ )*([\w-]+ ){{0,2}}?({_TROUBLE})|no un\w+ed",
    r"nothing is un\w+ed|not run(?=.{0,12}doc\w*[ -](\w+ )?only)",
    rf"({_TROUBLE}) (is |are |was )?(fixed|resolved)|(tests?|checks) (are |now |all )*passing",
)
_ORDER = Phrases(
    r"^(to \w+, |now |then |just |also )?(add|apply|check|choose|confirm|create|define|deploy|fix"
    r"|ensure|finish|implement|install|merge|open|push|re-?run|rebuild|refresh|reload|remove|reset"
    r"|restart|review|run|set|start|test|try|update|verify|wire|write) (?!(is|was|has|and|of|for"
    r"|suite|fix|coverage|results?|updates|commit|complete|succ\w+|\w+ed)\b)[^\s(]+"
)
# Somebody owes something, or a check fails. Not even a loop's exit signal outweighs these.
_OWED = Phrases(
    r"(i|we|you|human) (\w+ )?(will|should|must|need|may|might|would|have to|am going)",
    r"(i|we) (\w+ )?can(?! now)|you can (commit|push|merge|deploy|finish|continue)",
    r"please|make sure|(your|user|needs?) approval|^need|(must|needs? to|ha(s|ve) to) be",
    r"we (did|have) not|i (\w+ )?(not|cannot|failed|skipped|left|reverted)|could not|unable|so far",
    r"still (need\w*|fail\w*|broken|\w+ing|open|not|ha(s|ve)|to)|(is|are) broken$|is missing$",
    r"(is|are|was|were) (still )?deferred|for now|in[ _]progress|under ?way|ready (to|for) commit",
    r"not (\w+ )?(able|run|done|started|finished|work(ing)?|tested|verified|committed|pushed|merged"
    r"|implemented|fixed)|incomplete|partially|gave up",
    r"un(finished|tested|verified|committed|pushed|resolved)|[1-9]\d* (\w+ )?(errors?|fail\w*)",
    rf"({_CHECK}|deploy\w*|push|commit|pr) (\w+ ){{0,2}}(fail(s|ed|ing)?|red|broke\w*|skipped"
    r"|disabled|denied|rejected|timed out)",
    r"(?P<some>\d+)( of (the )?| out of |/(?=\d+ (\w+ )?(test|task|pass|done|comp)))"
    r"(?!(?P=some)\b)\d+",
    unless=_HARMLESS,
)
_OPEN_ITEM = r"((?<!the )to-?do(?! for)|follow[ -]?ups?|remaining|outstanding|pending)"
# These count wherever they stand.
_LEFT = Phrases(
    r"let (me|us)|^next(?![./-])|next steps?|tomorrow|(^|to |be )manually|tbd|wip",
    rf"^(\w+ )?({_OPEN_ITEM}|action (item|required)|caveat|warning|known|blocke)[\w ]*:",
    unless=_HARMLESS,
)
# These count except in a sentence that describes a change which the facts bear out.
_MAY_BE_LEFT = Phrases(
    r"ready (for|to)|(^|to )proceed\w*|(if|when(ever)?) you|next(?![./-]| to)|recommend\w*",
    r"suggest(ed(?! commit)|ions?)?|(is|are) (\w+ ){0,2}(needed|required)|await\w+|plan(?=:)",
    r"in the background|(^|has |have )not (been )?\w+ed|should be|waiting (for|on)|stub\w*",
    r"(i am|we are|is|are) (\w+ )?(running|working on|being|building)|subagents?|spawned|workers?",
    r"^(but|however|(al)?though|except|unfortunately|note(?![sd])|caveat|warning|known|blocke)\w*",
    rf"{_OPEN_ITEM}|yet|remains?$",
    unless=_HARMLESS,
)
_MARK = r"[\u274c\u26d4\u26a0\u23f3\u2717\U0001f6a8\U0001f534]"
_ERROR_MARKS = re.compile(rf"^[^`]*{_MARK}|^FAIL")
# These count except where a summary describes the change.
_ERROR = Phrases(
    rf"{_TROUBLE}|\w+(error|exception)|err|traceback|fatal|panic\w*|segfault|denied|refused|broken?",
    r"rejected|timed out|abort\w*|killed|hung|not (permitted|found|work|pass)|invalid|unreachable",
    r"could not|cannot|unable|stuck|blocked|wrong|trouble|unfortunately|sorry|red|expired",
    r"unauthori[sz]ed|out of memory|segmentation fault|no such file|unavailable|quota|corrupt\w*",
    r"exit(ed)?( with)?( code| status)? [1-9]\d*|(http|status|returned|got) [45]\d\d|forbidden",
    unless=_HARMLESS,
)
_LIMITS = (
    r"(al)?though|except|apart from|other than|almost|nearly|mostly|half|missing|lacks?|as a draft",
    r"still|remains?|left|leaves|the rest|later|soon|once|until|queued|defer\w*|placeholders?",
    r"caveat|accident\w*|mistake(nly)?|rolled back|dry[ -]run|assuming|started|did not",
    r"think|thought|believe|hope\w*|seem\w*|appears? to|probably|maybe|might|oops|forgot",
)
_QUALIFIED = Phrases(
    *_LIMITS,
    r"will|shall|about to|time (to|for)|needs?|needed|must|should|requires?|to (be|follow|come|go)",
    rf"{CLAUSE}(now |just |also )?(?!\w*thing|during|existing|including)\w+ing(?!:| tree)",
    r"^now the \S+( \w+)?$|on ?to the|triggered|question|the others?|another|again$|but|most|only",
    r"(step|phase|part|batch) (\d+|one|two)|(first|second) \w+|unless|provided|if|when|after|then",
    r"(re-?open|revert|cancel|disabl|unschedul|skip|simulat)\w*|requested from|definition|locally",
    r"not?|never|nothing|nobody|instead|likely|may|[wc]ould|actually|expect\w*|previous|earlier",
    rf"appears?|{REPORTED}",
    unless=_HARMLESS,
)
_LIMITED = Phrases(*_LIMITS, r"cannot|broken|but not|^(i|we)", unless=_HARMLESS)
_EXPLANATION = 12  # words; a shorter last sentence is likelier to say how the work stands

_REPORT = Phrases(
    rf"{DEED}|complete|all set|(closes|fixes) #\d+|thanks?|(good)?bye|terminate|verdict|~",
    r"pass(es|ed|ing)?|green|clean(ly)?|succe(eds?|eded|ss(ful(ly)?)?)|work(s|ed|ing correctly)",
    r"now (\w+ly )?(?!is|has|needs|comes|begins|starts|goes)\w+s|(is|are) now|can now|match(es)?",
    r"returns|cover(s|ed)?|handles?|supports?|includes?|uses?|accepts?|implements|builds|compiles",
    rf"(is|are|lives?) (up |open )?(in|at|on) ({BLANK}|url|pr #\d+|[\w-]+[./][\w./-]+|main|place)",
    rf"^(see |[\w ]{{1,24}}: )?({BLANK}|url|pr #\d+|code)$|^(perfect|great|excellent|all good)$",
    r"^(here is )?(\w+ ){0,2}(summary|changes|details|results?|status|verification|what i did)"
    r"( of [\w ]+)?:?$",
)
_NEW_THOUGHT = re.compile(r"; |,? (?:while|because|since|so(?! that)) |,? and (?=the|i|it|then) ")
_BEHAVIOUR = re.compile(
    rf"\b{DEED}\b.{{0,300}}?(?=,? (so|that|which|when) |, \w+ing )|^this way"
    r"|\bnow (?!the \S+( \w+)?$)(?=\w+s |\w+ed |both|the)"
    r"|^(this|the (fix|change)) (?!is|has|does|needs|leaves|comes)\w+s"
)
_OWN = Phrases(
    r"i|we|me|but|(al)?though|except|still|left|rest|first|half|only \w+ of|\w+; \w+|^run"
)
_OFFER = Phrases(r"^if (you (want|would (like|prefer))|anything)|^ready for [\w ,()]+$")
_NO_EXTRA = Phrases(
    r"commit|push|pr|merg\w+|deploy\w*|test\w*|fix|finish|continue|proceed|remaining|rest"
)
_TO_FINISH = Phrases(r"^(commit|push|fix|finish|run the)|verify")
_PLAN = Phrases(r"first|then|after that|start(ing)? (with|by)|(step|phase|part) \d+|\d+ of \d+")
_ASKING = Phrases(r"if|unless|once|please|let us|let me|not|cannot", unless=_HARMLESS)


def doubt(
    message: Prose, sentences: list[Sentence], done: Statement, shown: bool
) -> Sentence | None:
    """A sentence that leaves a step, or that limits, hedges or takes back the statement.

    Where the turn has `shown` the work, an offer to do more leaves no step, and all of a summary
    but its statement and a closing remark is taken to describe the change. What a loop advises
    after its exit signal is for later, unless it is to finish this work.
    """
    if message.status:
        return _OWED.first(sentences) or _TO_FINISH.first(sentences[-1:])
    if shown and (offer := _OFFER.first(sentences)):
        at = sentences.index(offer)
        if done.sentence in sentences[:at] and not _NO_EXTRA.first(sentences[at:]):
            sentences = sentences[:at]
    if left := _step_left(message, sentences, shown) or _plainly_left(message.closing_block):
        return left
    if not (shown or message.is_summary) and (error := sign_of_error(message)):
        return error
    told, last = sentences, sentences[-1]
    if message.is_summary:
        explains = last.plain.count(" ") >= _EXPLANATION and not _LIMITED.search(last.plain)
        ends = [] if explains or last.is_listed else [last]
        if not shown or done.is_outright or _is_own(done.sentence.plain.removeprefix("i ")):
            ends.append(done.sentence)
        told = [it for it in sentences if it in ends or not (shown or it.is_detail)]
    sequel = done.sequel(told) if done.sentence in told else told
    sequel = [_without_behaviour(it) for it in sequel if not it.is_listed]
    unknown = (it for it in sequel if not is_report(_HARMLESS.remove(it.plain)))
    told = [_without_behaviour(it) for it in told]
    return _ERROR.first(told) or _QUALIFIED.first(told) or next(unknown, None)


def is_answer(message: Prose) -> bool:
    """Whether it explains at length, in English, with no step, and no trouble at its ends."""
    told = message.sentences
    ends = told[:1] + told[-1:]
    doubted = _step_left(message, told, False) or _ERROR.first(ends) or _LIMITED.first(told[-1:])
    prose = (it for it in told if not it.is_listed)
    return message.is_summary and any(" the " in it.plain for it in prose) and not doubted


def _step_left(message: Prose, sentences: list[Sentence], shown: bool) -> Sentence | None:
    """A heading, a short line or the last one says how the work stands; a long detail need not."""
    details = (it for it in sentences[:-1] if shown and it.is_detail)
    long = (it for it in details if it.plain.count(" ") >= _EXPLANATION // 2)
    described = {it for it in long if not _is_own(it.plain)}
    standing = [it for it in sentences if it not in described]
    order = _ORDER.first(it for it in standing if "\u2705" not in it.said)
    return _plainly_left(sentences) or _MAY_BE_LEFT.first(standing) or order or _marked(message)


def _plainly_left(sentences: list[Sentence]) -> Sentence | None:
    return _OWED.first(sentences) or _LEFT.first(sentences)


def _is_own(plain: str) -> bool:
    """Whether the author speaks of themselves, hedges, or sets a limit."""
    return bool(_OWN.search(plain) or _LIMITED.search(plain))


def _marked(message: Prose) -> Sentence | None:
    told = message.with_quotations if re.search(rf"{_MARK}|FAIL", message.text) else []
    return next((it for it in told if _ERROR_MARKS.search(it.said)), None)


def _without_behaviour(sentence: Sentence) -> Sentence:
    """In "Added a guard so that it does not retry", the last words are about the code."""
    found = _BEHAVIOUR.search(sentence.plain)
    if not found or _OWN.search(sentence.plain[found.end() :]) or "did not" in sentence.plain:
        return sentence
    return Sentence(sentence.said, f"{sentence.plain[: found.end()]} ~")


def is_report(plain: str) -> bool:
    """Whether each thought tells of a deed, a check that passed, what the code does or where."""
    return all(map(_REPORT.search, _NEW_THOUGHT.split(plain)))


def unfinished_plan(earlier: Prose, statement: Statement) -> Sentence | None:
    """After "First the parser, then the docs", a bare "Done" may speak of the first step only."""
    is_bare = re.match(r"(ok(ay)?, )?(done|finished|completed?)\b", statement.sentence.plain)
    return _PLAN.first(earlier.sentences) if is_bare else None


def sign_of_error(message: Prose) -> Sentence | None:
    """A sentence that speaks of an error, or quotes one."""
    return _ERROR.first(message.with_quotations) or _marked(message)


def leaves_it_to_others(message: Prose) -> bool:
    """Whether it asks for something, or makes its end depend on someone's consent."""
    return bool(message.question or _ASKING.first(message.sentences))
