"""What may follow a statement of completion: a report of the work, and nothing else.

There is no end to the ways of saying that something is left, so this lists the few ways of saying
that nothing is: a deed, a check that passed, what the code now does, where it is, a courtesy.
Whatever is not recognised counts against the statement.
"""

import re
from collections.abc import Iterable

from wakewatch.verdicts.phrases import Phrases
from wakewatch.verdicts.prose import BLANK, Sentence

DEED = (
    r"(re-?)?(added|addressed|adjusted|applied|approved|archived|assigned|attached|built|bumped"
    r"|changed|checked|cleaned|cleared|closed|committed|completed|configured|confirmed|converted"
    r"|copied|corrected|covered|created|deleted|delivered|deployed|documented|done|dropped|edited"
    r"|enabled|exported|extended|extracted|filed|finished|fixed|formatted|generated|implemented"
    r"|imported|improved|included|installed|introduced|kept|labell?ed|landed|linked|made|merged"
    r"|migrated|modified|moved|named|notified|opened|patched|pinned|ported|posted|preserved"
    r"|processed|published|pushed|ran|rebased|recorded|reduced|refactored|refreshed|released"
    r"|removed|replaced|resolved|restored|reviewed|saved|scheduled|sent|shipped|simplified|solved"
    r"|split|squashed|stored|submitted|switched|tagged|tested|tidied|touched|translated|updated"
    r"|upgraded|uploaded|validated|verified|wired|written|wrote)"
)
"""A verb in the past that tells of work delivered."""

_PLACE = rf"({BLANK}|url|pr #\d+|#\d+|[\w-]+[./][\w./-]+|main|master|place)"
_REPORT = Phrases(
    # A deed, or the statement once more.
    rf"{DEED}|complete|all set|no changes|(closes|fixes|resolves) (issue )?#\d+",
    # A check that passed.
    r"pass(es|ed|ing)?|green|clean(ly)?|succe(eds?|eded|ss(ful(ly)?)?)|work(s|ed)|match(es)?|ok",
    r"(is|are) (now |all )?(stable|happy|correct|accurate|unchanged|live|up to date|identical)",
    r"(criteria|requirements) (\w+ ){0,2}(met|satisfied)|coverage (\w+ ){0,3}\d+%|builds|compiles",
    # What the code does.
    r"now (\w+ly )?(?!is|has|needs|comes|begins|starts|goes)\w+s|can now|users can",
    r"returns|covers?|handles?|supports?|contains?|includes?|uses?|accepts?|explains|describes",
    r"implements|adds|ensures|prevents|avoids|allows|makes|keeps|lets|this fixes",
    r"reads|loads|renders|validates",
    rf"^(the )?(new \w+|(new )?{BLANK}( \w+)?) (?!is|was|has|does)\w+s|has (a )?new",
    # Where it is.
    rf"(is|are|lives?|be found) (now )?(available |up |open )?(in|at|on|under) (the )?{_PLACE}",
    r"(is|are) (in|on) the (issue|ticket|pr|readme|changelog|branch|docs)",
    r"(is|are) (now )?(available|open|up|ready)$",
    rf"^(see |[\w ]{{1,24}}: )?({_PLACE}|code)$",
    # A courtesy, or something that was found harmless.
    r"thanks?|(good)?bye|cheers|enjoy|terminate|verdict|~|can be closed",
)
_TOPIC = (
    r"summary|overview|details?|results?|outcome|status|changes?|files?|tests?|testing|checks?"
    r"|verification|validation|implementation|solution|fix|cause|usage|impact|docs|documentation"
    r"|(merge )?commits?|branch|pr|features?|deliverables"
    r"|what (i |was |has been )?(did|done|changed)"
)
_HEADING = re.compile(
    rf"(here (is|are) )?(the |a )?((brief|quick|key|main|root|new|final|test) )?({_TOPIC})"
    rf"( (of|and) (the )?({_TOPIC}|work))?( {DEED})?:?"
)
_ORDER = Phrases(
    r"^(also )?(add|apply|ask|check|confirm|create|deploy|ensure|finish|fix|get|implement|install"
    r"|investigate|make|merge|open|push|rebase|remove|restart|review|run|test|update|verify|wire"
    r"|write) (?!(is|was|has|and|of|for|suite|coverage|results?|commit|\w+ed)\b)\S+",
    rf"(to be|gets?|getting) (\w+ly )?{DEED}",
)
"""The same verbs, about something that has yet to happen."""
_NEW_THOUGHT = re.compile(r"; |,? (?:while|whereas|because|since|so(?! that)) ")
_NEW_PART = re.compile(r"[,:] (?:and |which )?| and | \(|\)")
_PREDICATE = Phrases(
    r"i|we|you|it|they|there|am|is|are|was|were|has|have|had|does|do|got|gets|comes?|goes|went",
    r"^(\w+-)?\w+ing (?!tests)\S+|\w{2,}[^\We]ed (?=the|a|an|up|down|out|off)\w+",
)


def first_unrecognised(sentences: Iterable[Sentence]) -> Sentence | None:
    """The first sentence that is no report. The items of a list need only not be orders."""
    for sentence in sentences:
        if _ORDER.search(sentence.plain) if sentence.is_listed else not is_report(sentence.plain):
            return sentence
    return None


def is_report(plain: str) -> bool:
    """Whether each thought in a sentence reports on the work, or the sentence is a heading."""
    label, _, rest = plain.partition(": ")
    if _HEADING.fullmatch(label):
        return not rest or _only_reports(rest)
    return all(_REPORT.search(it) and _only_reports(it) for it in _NEW_THOUGHT.split(plain))


def _only_reports(thought: str) -> bool:
    """Each part that says something of its own is a report. The others just list things."""
    parts = _NEW_PART.split(thought)
    reports = all(_REPORT.search(it) or not _PREDICATE.search(it) for it in parts)
    return reports and not _ORDER.search(thought)
