"""Whether a message says that its author has stopped for good, or waits for a permission."""

from itertools import pairwise

from wakewatch.verdicts.phrases import CLAUSE, END, REPORTED, Phrases, Statement
from wakewatch.verdicts.prose import BLANK, Prose, Sentence
from wakewatch_schemas import TurnFacts

_SUBJECT = r"(i|we) (am |are |have |will |was |really |simply |now |still )*"
_I = rf"({_SUBJECT}|{CLAUSE}(am |will )?)"
_FORCED = r"(((have|need|going|forced) to|must) )?"
_TASK = r"((the|this|my|your) (task|work|job|assignment|request|issue|merge)|task)"
_PERSON = r"(humans?|person|some(one|body)|operator|admin(istrator)?|maintainer|user|you|team)(?!-)"
_HELP = r"(manual|human|operator|admin) (intervention|help|assistance|input|action|decision)"
_CANNOT = r"(cannot|unable to|not (be )?able to|can no longer|(there is )?no way (for me )?to)"
_THEN = rf"({END}|(?= (after|because|since|as|due|without|until|unless|here|now|from)\b))"

# Each of these says by itself that the stop is final.
_GIVES_UP = Phrases(
    rf"({_SUBJECT}{_FORCED}(give|given|gave)|{_I}giving) up"
    rf"( on ({_TASK}|this|it|pr #\d+)| trying( to \w+ (this|it))?)?{_THEN}",
    rf"{_I}({_FORCED}(abort|abandon)(ing|ed)?|({_CANNOT}|could not|failed to) (complete|finish))"
    rf" {_TASK}{_THEN}|nothing (more|else|further) (that )?(i|we) can (do|try)",
    rf"{CLAUSE}{_TASK} (cannot be (completed|done)|is impossible|(was )?aborted){_THEN}",
    rf"{_I}(exhausted|run out of|out of) (all |every |my )*(options?|approaches|ideas){_THEN}",
    rf"{CLAUSE}({_HELP} (is )?(required|needed)"
    rf"|((this|it|i) )?(requires?|needs?) ({_HELP}|an? (human|person|operator))){_THEN}",
    rf"{_I}escalating to an? (human|person|operator)",
)
# Each of these is final only beside a cause that the author cannot remove.
_HALTS = Phrases(
    rf"({_I}|{CLAUSE}work ){_CANNOT} (proceed|continue|go on|go (any )?further"
    r"|make (\w+ ){0,2}progress|(finish|complete|do|fix|resolve|recover from) (this|it)|merge this)"
    rf"( further| myself| on my own| with {_TASK})?{_THEN}",
    rf"{_I}(blocked|stuck)( permanently)?({_THEN}|(?= (on|by) ))|{CLAUSE}{_TASK} failed{_THEN}",
    rf"({_SUBJECT}{_FORCED}stop(ped)?|and will stop|{_I}(stopping|aborting|terminating))"
    rf"( work( on {_TASK})?| permanently)?{_THEN}",
    rf"{_I}not (be )?(retry(ing)?|try(ing)? again)|{_SUBJECT}(at|hit|reached) a dead end",
)
_LASTING = Phrases(
    rf"{_PERSON} (\w+ ){{0,5}}?(must|needs? to|ha(s|ve) to|can (restore|fix|grant))",
    rf"(needs?|requires?|without|until|unless|from|for) (an? |the )?(\w+ )?{_PERSON}",
    r"manual(ly)?|your (input|help)|denied|forbidden|revoked|suspended|deleted|archived|removed",
    r"does not exist|read-only|fatal|unrecoverable|permanent(ly)?|impossible|corrupt(ed)?|no way",
    r"no work-?around|disk is full|unreachable|exhausted|further|exiting|stop here|invalid|missing",
    r"(retries|attempts|all) failed|on my own|(after|tried) \w+ (\w+ )?(attempts|tries|retries)",
)
# Any inability is a stop if the turn changed nothing, and a person is asked to remove it.
_UNABLE = Phrases(rf"i (still |am )?{_CANNOT}")
_UNABLE_AFTER_FAILURE = Phrases(rf"{_CANNOT}|could not|is not available")
_ASKS = Phrases(r"please (\w+ )?(provide|grant|supply|give|restore|approve|renew)|let me know once")
_GRANTED_BY_PEOPLE = Phrases(
    r"credentials?|permissions?|access|rights|(api|ssh|deploy|signing) key|token|password|approval",
    r"licen[cs]e|authentication|40[13]|please (\w+ )?(provide|grant|give|advise|clarify|contact)",
)
# These count only where a failed call, or a loop's status, shows the stop.
_COULD_NOT_ACT = Phrases(rf"{_I}({_CANNOT}|could not) (?!find|locate|see|reproduce|tell|say)\w+")
_NEEDS_A_PERSON = Phrases(r"users?|humans?|manual(ly)?|operator|grant|approv\w+|credentials?")
_RULED_OUT = Phrases(
    r"((i|we) )?((will|am) )?not (be )?(re)?try(ing)?( again)?|retrying will not \w+|tried [^,;]*",
    r"no work-?arounds?|(what|that|more|before) i can \w+|(up|done) trying",
    r"(i )?will (not|stop|need)",
    r"(once|when|after|if) (you|some(one|body)|that|this|it|an? \w+)\b.*|let me know.*|please .*",
)
_GOES_ON = Phrases(
    r"(i|we) (will|can(?! do)|could(?! not)|might|may(?! not)|should|am going)|let (me|us)|trying",
    r"retry(ing)?|try again|instead|meanwhile|work(ing|ed)?[ -]?around|fall(ing)?[ -]?back|goes on",
    r"(different|another) (approach|way)|at first|earlier|actually|managed to|succeeded|the rest",
    r"(i|we) (need|have) to (?!stop|give|abort)\w+|without (?!\w*thing)\w+ing|i have (one|it)",
    # The trouble will pass.
    r"yet|for now|right now|temporar(y|ily)|transient|later|rate[ -]limit\w*|resets?|still running",
    r"(until|waiting (for|on)|blocked (on|by)) (\w+ ){0,3}(build|ci|checks|tests?|job|pipeline|lock"
    r"|deploy\w*|finish\w*|complet\w+|refresh\w*|is back)",
    unless=_RULED_OUT,
)
# After the stop, no clause may tell of a deed, and each sentence must explain it.
_ACTS = Phrases(
    rf"({CLAUSE}|then )(i (have )?)?(?!tried|failed|stopped|blocked|documented|posted|saved|pushed"
    r"|comm|revert|attempt|exhaust|check|verif|requir)(\w{2,}[^\We]ed|used|wrote|found|sent|kept)",
    rf"({CLAUSE}|i am (now )?)(?!\w*thing|stop|exit|giv|abort|escal|hand|termi|miss|wait)\w+ing",
    r"attempt \d+ of|now (been )?\w+ed",
    unless=_RULED_OUT,
)
_EXPLAINS = Phrases(
    r"not|no|none|nothing|never|cannot|unable|without|only|beyond|lacks?|needs?|requires?|required",
    r"needed|fail\w*|errors?|crash\w*|conflict\w*|reject\w*|refus\w+|broken?|gone|absent|expired",
    r"contradict\w*|every|tried|sorry|please|let me know|once you|done trying|stop\w*|terminat\w+",
    rf"abort\w*|hand(ing|ed)|contact|documented|posted|saved|pushed|verdict|^[\w ]+:$|^{BLANK}$",
)
_OTHER_SPEAKER = Phrases(
    r"^(?!error|fatal|blocked|fail|stop|abort|status|result|summary|reason|cause)\w+:(?! i )"
)
_NOT_MEANT = Phrases(
    rf"{REPORTED}|if|in case|otherwise|whether|when(ever)?|before(?! i can)|might|may(?! not)",
    r"would|almost|nearly|probably|thought|print(s|ed)?|logs?|shows?|returns?|message|^without",
    r"^note|required after|as (you )?(asked|requested)|for (you to |your )?review",
    unless=Phrases(r"would (not|require|need)"),
)

_PERMISSION = r"( (?!to )[\w-]+){0,3} (permissions?%s)(?= to | for | so |$|[,;:)])"
_ASKS_PERMISSION = Phrases(
    rf"({_SUBJECT}(need|lack|do not have|waiting)|^waiting|please (give|grant)){_PERMISSION % ''}",
    rf"{_SUBJECT}blocked (on|from) (editing|writing to)",
)
_ASKS_AFTER_DENIAL = Phrases(
    r"((i|commit|command|edit|tool)( \w+)? (needs?|requires?|do not have)|a?waiting"
    rf"|(?<!being )(?<!was )blocked on|please (give|grant)|^grant|^need)"
    rf"{_PERMISSION % '|approval'}",
    rf"please approve|{_SUBJECT}blocked (on|from) (editing|writing to)",
    unless=Phrases(r"^.*\b(pr|plan|review\w*|merg\w+|job|now|no|not (need|require))\b.*"),
)
_GOT_PAST = Phrases(
    r"(was|been|now) (granted|approved)|instead|work(ed|ing)?[ -]?around|managed to",
    r"so i (?!can)\w+|^i wrote",
)


def request_for_permission(message: Prose, denied: bool) -> Sentence | None:
    """The sentence that asks for a permission which it has neither got nor done without.

    Unless a tool was `denied`, the request must be the last word, or come with a status block.
    """
    sentences = message.sentences
    asking = sentences if denied or message.status else sentences[-1:]
    asks = _ASKS_AFTER_DENIAL if denied else _ASKS_PERMISSION
    request = asks.first(it for it in asking if not _NOT_MEANT.search(it.plain))
    return None if _GOT_PAST.first(sentences) else request


def stop_by_the_facts(message: Prose, facts: TurnFacts) -> Sentence | None:
    """Why a turn that is over cannot go on, where its status or its last call bears that out.

    A remark in the middle of work is short, so only an account at some length counts.
    """
    if message.status == "blocked":
        return _NEEDS_A_PERSON.first(message.sentences[-1:])
    if not (facts.last_call_failed and message.is_summary) or facts.edited or facts.committed:
        return None
    told = message.sentences
    lasts = _lasting_cause(told) or _ASKS.first(told)
    is_final = lasts and not (_GOES_ON.first(told) or _GOT_PAST.first(told))
    return told[0] if is_final and _meant(_COULD_NOT_ACT, told[:1]) else None


def statement_of_stop(message: Prose, facts: TurnFacts) -> Statement | None:
    """The sentence that gives up, or that says that the author cannot go on without a person."""
    sentences = message.sentences
    for form in (
        (_GIVES_UP, _HALTS, _ASKS_PERMISSION) if _lasting_cause(sentences) else (_GIVES_UP,)
    ):
        if statement := _meant(form, sentences):
            return statement
    if facts.edited or facts.committed or not _ASKS.first(sentences):
        return None
    unable = _meant(_UNABLE_AFTER_FAILURE if facts.last_call_failed else _UNABLE, sentences)
    return unable and Statement(unable.sentence, "", is_outright=False)


def sign_of_going_on(message: Prose, stop: Statement) -> Sentence | None:
    """A sentence that retries, expects the trouble to pass, or does more than explain the stop."""
    rest, *later = (it for it in stop.sequel(message.sentences) if not it.is_listed)
    forms = _EXPLAINS, _LASTING, _GIVES_UP, _HALTS
    unexplained = (it for it in later if not any(form.search(it.plain) for form in forms))
    going_on = _GOES_ON.first(message.sentences) or _ACTS.first([rest, *later])
    return going_on or (next(unexplained, None) if stop.is_outright else None)


def _lasting_cause(sentences: list[Sentence]) -> Sentence | None:
    return _LASTING.first(sentences) or _GRANTED_BY_PEOPLE.first(sentences)


def _meant(form: Phrases, sentences: list[Sentence]) -> Statement | None:
    for before, it in pairwise([None, *sentences]):
        if it and (found := form.search(it.plain)) and _is_meant(it, before):
            return Statement(it, it.plain[found.end() :])
    return None


def _is_meant(sentence: Sentence, before: Sentence | None) -> bool:
    """Not so of a supposition, or of the next words of something quoted without marks."""
    if _NOT_MEANT.search(sentence.plain) or _OTHER_SPEAKER.search(sentence.plain):
        return False
    if before and before.plain.endswith(":"):
        return not (_NOT_MEANT.search(before.plain) or _OTHER_SPEAKER.search(before.plain))
    return not before or sentence.plain.startswith("i ") or not _OTHER_SPEAKER.search(before.plain)
