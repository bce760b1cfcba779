"""Whether a message says that its author has stopped for good."""

from itertools import pairwise

from wakewatch.verdicts.phrases import CLAUSE, END, PAST, REPORTED, Phrases, Statement
from wakewatch.verdicts.prose import BLANK, Prose, Sentence

_SUBJECT = r"(i|we) (am |are |have |will |really |simply |therefore |now |still |also )*"
_I = rf"({_SUBJECT}|{CLAUSE}(am |will )?)"
_FORCED = r"(((have|need|going|forced|no choice but) to|must) )?"
_TASK = r"(the|this|my|your) (assigned |requested |whole )?(task|work|job|assignment|request|issue)"
_PERSON = (
    r"(humans?|persons?|people|some(one|body)|operators?|admin(istrator)?s?|maintainers?|owners?"
    r"|users?|you|engineers?|developers?|reviewers?|team)(?!-)"
)
_HELP = r"(intervention|help|assistance|input|action|attention|decision|approval|resolution|review)"
_CANNOT = (
    r"(cannot|unable to|not (be )?able to|no longer able to|can no longer"
    r"|(there is )?no way (for me )?to)( safely)?"
)
_GO_ON = (
    r"(proceed|continue|go on|carry on|move forward|go (any )?further|make (\w+ ){0,2}progress"
    r"|(finish|complete|do|fix|resolve|recover from) (this|it)|recover)"
)
_THEN = rf"({END}|(?= (after|because|since|as|due|without|until|unless|here|now|for good)\b))"
_TO_GO_ON = rf"({_THEN}|(?= (from|by|to (proceed|continue|resolve|fix|unblock|complete|finish))\b))"

# Each of these says by itself that the stop is final.
_GIVES_UP = Phrases(
    rf"({_SUBJECT}{_FORCED}(give|given|gave)|{_I}giving) up"
    rf"( on ({_TASK}|this|it|(the|this) (merge|pr)|(pr|issue) #\d+)"
    rf"| trying( to \w+ (this|it))?)?{_THEN}",
    rf"{_I}{_FORCED}(abort|abandon)(ing|ed)?( {_TASK}| task| the (run|session)){_THEN}",
    rf"({_SUBJECT}(was |were )?|{CLAUSE})({_CANNOT}|could not|failed to) "
    rf"(complete|finish|do|accomplish|fulfill?) ({_TASK}|task){_THEN}",
    rf"{CLAUSE}({_TASK}|task) (cannot be (completed|done|finished)|is (impossible|not possible)"
    rf"|(has been |is |was )?(aborted|abandoned)){_THEN}",
    r"nothing (more|else|further) (that )?(i|we) can (do|try)",
    rf"{_I}(exhausted|run out of|out of) (all |every |my |the |available )*"
    rf"(options?|approach(es)?|ideas|avenues?|alternatives){_THEN}",
    rf"{CLAUSE}(manual|human|operator|admin) {_HELP}(?<!review) (is |will be )?(now )?"
    rf"(required|needed|necessary){_TO_GO_ON}",
    rf"{CLAUSE}((this|it|i|we|{_TASK}) )?(now |will )?(requires?|needs?) ((a |an )?(manual|human"
    rf"|operator) {_HELP}(?<!review)|(a|an) (human|person|operator|admin(istrator)?)){_TO_GO_ON}",
    rf"{_I}(escalating|handing (this |it )?(off|over|back)?) ?(this |it )?to (a |an |the )?"
    r"(human|person|operator)",
)
# Each of these is final only beside a cause that the author cannot remove.
_HALTS = Phrases(
    rf"({_I}|{CLAUSE}({_TASK}|work) ){_CANNOT} {_GO_ON}( (any )?further| myself| on my own)?"
    rf"( (with|on) ({_TASK}|this|the merge))?{_THEN}",
    rf"{_I}(completely |fully |permanently )?(blocked|stuck)({_THEN}|(?= (on|by) ))",
    rf"({_SUBJECT}{_FORCED}(stop|stopped)|and will stop"
    rf"|{_I}(stopping|halting|aborting|terminating))"
    rf"( work( on {_TASK})?| execution| permanently)?{_THEN}",
    rf"{CLAUSE}({_TASK}|task) (has )?failed{_THEN}",
    rf"{_SUBJECT}(at|hit|reached) (a dead end|an impasse){_THEN}",
    rf"{_I}not (be )?(retry(ing)?|try(ing)? again)",
)
# This is final only beside both such a cause and a call for a person.
_CANNOT_ACT = Phrases(
    rf"{_I}{_CANNOT} (push|merge|create|open|deploy|publish|authenticate|log in|access|resolve|fix)"
)
_NEEDS_PERSON = Phrases(
    rf"{_PERSON} (\w+ ){{0,5}}?(must|needs? to|ha(s|ve) to)",
    rf"(needs?|requires?|without|until|unless|from|for) (a |an |the |some )?(\w+ )?{_PERSON}",
    rf"only (a |an |the )?(\w+ )?{_PERSON} can",
    rf"your ({_HELP}|answer|confirmation|guidance)|manual(ly)?|by hand",
    r"(please|could you|can you) (\w+ )?(provide|grant|supply|give|add|set|fix|restore|approve"
    r"|resolve|advise|intervene|renew|rotate|share|update|clarify|contact|log in)",
    unless=Phrases(r"(no|not|without) (\w+ ){0,2}?(manual|human) \w+ (is )?(needed|required)"),
)
_GRANTED_BY_PEOPLE = Phrases(
    r"credentials?|permissions?|access|rights|privileges|api key|(ssh|deploy|signing) key|token",
    r"password|secrets?|licen[cs]e|approval|authori[sz]ation|authentication",
)
_LASTING = Phrases(
    r"denied|forbidden",
    r"revoked|suspended|deleted|archived|removed|does not exist|no longer exists|read-only",
    r"fatal|unrecoverable|irrecoverabl[ey]|permanent(ly)?|impossible|corrupt(ed)?|no way",
    r"no (other |known )?(work-?arounds?|alternatives?|options?)|for good|disk is full|unreachable",
    r"persistent(ly)?|exhausted|(proceed|continue|go) (any )?further|exiting|stop here",
    r"(retries|attempts) (have )?failed|all failed|on my own|40[13]|invalid|no valid|missing",
    r"(after|all|tried) (\d+|two|three|four|five|several|multiple|many|repeated) (\w+ )?"
    r"(attempts|tries|retries|times|approaches)",
)
_RULED_OUT = Phrases(
    r"((i|we) (will|am) )?(not|not going to|no point( in)?|no use|stop(ped|ping)?) (be )?"
    r"(re)?try(ing)?( again)?|(retrying|trying again|waiting) (\w+ )?(will|would|does|did) not \w+",
    r"(no|not find (a|any)) (\w+ )?(work-?arounds?|alternatives?|fall-?backs?|other ways?)",
    r"(cannot|no way to|not|nothing \w+ (that )?i can) (work around|bypass|try|retry)",
    r"(what|that|anything) i can \w+|(after|despite|up|done) (re)?trying|tried [^,;]*"
    r"|before i can \w+",
    r"(i|we) will (not|stop|give up|abort|have to (stop|give up))",
    r"(i|we) will need|will be (required|needed)|will (need|require|have)",
    r"(please |just )?let me know.*|please .*",
    r"(once|when|after|if|as soon as) (you|some(one|body)|that|this|it|they|access|an? \w+)\b.*",
    r"(i|we) (will|can) (\w+ ){1,4}(once|when|after|as soon as) (you|some(one|body)).*",
)
_GOES_ON = Phrases(
    r"(i|we) (will|shall|can(?! do)|could(?! not)|might|may|should|am going|plan|want)|will \w*try",
    r"let me|let us|retry(ing)?|trying|try again|attempting|instead|meanwhile|in the meantime",
    r"work(ing|ed)?[ -]?around|fall(ing)?[ -]?back|fell back|switch(ing|ed)|alternative(ly)?",
    r"(different|another|other|new|second) (approach|way|route|strategy|method)|bypass\w*|skipping",
    rf"({CLAUSE}|i am |we are )(now )?(continu|proceed|mov|us|check|look|investigat|runn|writ|read"
    r"|fix|install|search|resum|sleep|poll|creat|debugg|start|restart|fetch|generat|refresh|request"
    r"|re\w+|work|go|switch|mock|pull|test)ing",
    r"at first|initially|earlier|turn(s|ed) out|never mind|actually|managed to|succeeded",
    r"now works?|works now|found (a|the|it|them|one)|(is|was|are) (now )?(fixed|resolved)",
    r"next,|^wait|but i have (one|it|a|an|another)|goes on|the rest",
    r"(i|we) (need|have) to (?!stop|give|abort|abandon)\w+|without (?!\w*thing)\w+ing",
    unless=_RULED_OUT,
)
_ACTS = Phrases(
    rf"({CLAUSE}|then )(i (have )?)?(?!tried|failed|stopped|blocked|documented|left|posted|noted"
    rf"|saved|pushed|comm|revert|label|attempt|exhaust|check|verif|confirm|escalat|abort|expect"
    rf"|requir){PAST}",
    rf"{CLAUSE}(?!\w*thing|stop|exit|giv|abort|escalat|hand|terminat|halt|miss|leav|wait|await"
    r"|remain|pend|block|fail|shutt)\w+ing",
    r"attempt \d+ of|now (been )?\w+ed|i have it",
    unless=_RULED_OUT,
)
_PASSING = Phrases(
    r"yet|for now|right now|for the moment|at the moment|temporar(y|ily)|transient|shortly|later",
    r"rate[ -]limit\w*|resets?|back(ing)?[ -]?off|still running|in progress|for today",
    r"in \d+ ?(s|sec\w*|min\w*|hours?)",
    r"(until|waiting (for|on)|blocked (on|by)) (\w+ ){0,3}(build|ci|checks|tests?|job|pipeline|lock"
    r"|deploy\w*|download|install\w*|finish\w*|complet\w+|refresh\w*|comes back|is back)",
    unless=Phrases(r"not (a )?(temporary|transient)"),
)
# After the stop, each sentence must be one of these, or a cause or a call for a person.
_EXPLAINS = Phrases(
    r"not|no|none|nothing|neither|never|cannot|unable|without|only|beyond|outside|lacks?|needs?",
    r"requires?|required|needed|fail\w*|errors?|crash\w*|conflict\w*|reject\w*|refus\w+|broken?",
    r"blocked|gone|down|absent|expired|locked|closed|disabled|un(available|clear|resolv\w+)",
    r"ambiguous|contradict\w*|bugs?|problems?",
    r"same|every|tried|attempts?|tim(es?|ed) ?out|out of|too \w+",
    r"sorry|apolog\w+|please|let me know|(once|when|after) you|done trying",
    r"stop\w*|exit\w*|terminat\w+|abort\w*|escalat\w+|hand(ing|ed)",
    r"contact|documented|left|posted|noted|saved|pushed|commented|reverted|labell?ed|verdict",
    r"^(\w+ ){0,3}\w+:$|^(reason|cause|details|summary|status)",
)
_OTHER_SPEAKER = (
    r"^(?!error|fatal|critical|blocked|fail|stop|abort|status|result|outcome|update|summary"
    r"|conclusion|verdict|sorry|unrecoverable|reason|cause)\w+:(?! i )"
)
_TOOL_OUTPUT = Phrases(_OTHER_SPEAKER)
_NOT_MEANT = Phrases(
    rf"{REPORTED}|if|in case|otherwise|whether|when(ever)?|before|might|may|maybe|perhaps|would",
    r"almost|nearly|probably|thought|tempted|print(s|ed)?|logs?|logged|shows?|returns?|message",
    _OTHER_SPEAKER,
    r"^without|^note|required after|as (you )?(asked|requested)|for (you to |your )?review",
    unless=Phrases(r"would (not|require|need)|log in"),
)


def statement_of_stop(message: Prose) -> Statement | None:
    """The sentence that gives up, or that says that the author cannot go on without a person."""
    sentences = message.sentences
    meant = [it for before, it in pairwise([None, *sentences]) if it and _is_meant(it, before)]
    lasts = _LASTING.first(sentences) or _GRANTED_BY_PEOPLE.first(sentences)
    causes = _NEEDS_PERSON.first(sentences), lasts
    for form, is_final in ((_GIVES_UP, True), (_HALTS, any(causes)), (_CANNOT_ACT, all(causes))):
        for sentence in meant if is_final else ():
            if found := form.search(sentence.plain):
                return Statement(sentence, sentence.plain[found.end() :])
    return None


def sign_of_going_on(message: Prose, stop: Statement) -> Sentence | None:
    """A sentence that retries, expects the trouble to pass, or does more than explain the stop."""
    sentences = message.sentences
    rest, *later = stop.sequel(sentences)
    later = [it for it in later if it.said == rest.said or not it.is_listed]
    return (
        _GOES_ON.first(sentences)
        or _PASSING.first(sentences)
        or _ACTS.first([rest, *later])
        or next((it for it in later if not _explains(it.plain)), None)
    )


def _is_meant(sentence: Sentence, before: Sentence | None) -> bool:
    """Not so of a question, a supposition, or the next words of something quoted without marks."""
    if _NOT_MEANT.search(sentence.plain) or sentence.said.endswith("?"):
        return False
    if before is None:
        return True
    if before.plain.endswith(":"):
        return not _NOT_MEANT.search(before.plain)
    return sentence.plain.startswith("i ") or not _TOOL_OUTPUT.search(before.plain)


def _explains(plain: str) -> bool:
    forms = _EXPLAINS, _LASTING, _NEEDS_PERSON, _GIVES_UP, _HALTS
    return plain == BLANK or any(form.search(plain) for form in forms)
