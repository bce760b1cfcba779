"""A message as the sentences that its author says in their own voice.

Code and quotations are blanked, since nothing in them is the author's statement. What is left is
spelt one way, so that phrases need not list every contraction and every kind of markup.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from wakewatch.verdicts.loop_status import split_off_status

BLANK = "\u2591"
"""Stands for code or a quotation."""

SUMMARY = 24  # words

_NOISE = re.compile(r"\x1b\[[\d;]{0,20}m|[\0\u200b\ufeff]|\r(?=\n)|\b\w{200,}")
"""Colour codes, invisible characters, and what is too long to be a word."""
_WRAPPING = re.compile(r"\A\s*<think>.*?</think>|</?final>|\[\[reply_to[\w: ]{0,60}]]", re.DOTALL)
_NOT_OWN_WORDS = re.compile(
    r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|`[^`\n]*`|~~[^~\n]{1,200}~~"
    r"|^[ \t]{0,8}>[^\n]*|^(?: {4}|\t)(?![ \t]{0,20}(?:[-*+]|\d+\.) )[^\n]*"
    r"|\"[^\"]{0,600}\"|\u201c[^\u201c\u201d]{0,600}\u201d|\u00ab[^\u00ab\u00bb]{0,600}\u00bb"
    r"|(?<!\w)['\u2018](?:[^'\u2018\u2019\n]|(?<=\w)['\u2019](?=\w)){1,300}['\u2019](?!\w)",
    re.DOTALL | re.MULTILINE,
)
_SENTENCE = re.compile(
    r"[^\n]+?(?:(?<!e\.g)(?<!i\.e)(?<!^\d)(?<!^\d\d)[.!?][*_)]{0,3}(?=\s)|$)", re.M
)
_LIST_MARK = re.compile(r"^\s*(?:(?:[-*+\u2022\u2713\u2705]|\d+[.)])\s|\|)")
_DETAIL = re.compile(rf"^(?:#|\*\*)|:\W{{0,4}}$|{BLANK}|\b(?:[Nn]ow|cause)\b")
_CONTRACTED = {"m": "am", "re": "are", "ve": "have", "ll": "will", "d": "would"}
_CONTRACTS_IS = "it that there here everything task work job what".split()  # noqa: SIM905
# A pattern that starts with its letters, and looks back for the edge of the word, is far quicker.
_RESPELLINGS = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in [
        (r"\u2019", "'"),
        (r"\]\(", " ("),
        (r"https?://\S{0,200}?/(?:pulls?|merge_requests|pull-requests)/(\d+)\S*", r"pr #\1"),
        (r"https?://\S{0,200}?/pull/new/\S*", "pr yet to be opened"),
        (r"https?://\S*[^\s.,)]", "url"),
        (r"(?<![\w./-])[\w./-]{1,200}[a-z]\.[a-z]{2,4}\b", BLANK),
        *((rf"{it}(?<!\w{it})[ -]request", "pr") for it in ("pull", "merge")),
        (r"mr\b(?<!\wmr)", "pr"),
        (r"pr(?<!\wpr) ?[#!-]? ?(\d+)\b", r"pr #\1"),
        (r"\[ \]", "todo"),
        (r"can(?<!\wcan)(?:'t| not\b)", "cannot"),
        (r"won't", "will not"),
        (r"n't\b", " not"),
        (r"let's(?<!\wlet's)", "let us"),
        *((rf"'{short}\b", f" {word}") for short, word in _CONTRACTED.items()),
        (r"'s\b(?:" + "|".join(rf"(?<=\b{it}'s)" for it in _CONTRACTS_IS) + ")", " is"),
        (r" -+ ", ", "),
        (r"[\u2013\u2014]", ", "),
        (rf"{BLANK}+", BLANK),
        (r"\[x\]", " "),
        (r"_(?:(?<!\w_)_*|(?<=[a-z.!]_)_{0,2}(?!\w))", " "),
        (rf"[^\w\n ,;:.!?#%/'(){BLANK}-]", " "),
        (r"  +", " "),
        (r" (?=[,;:])", ""),
        (r"^(?:[ .-]|#+ )+|^(?:thought|assistant): ", ""),
    ]
]
_WHOLE_ENDING = re.compile(
    r"(?:[.!?)\]|`\u2600-\u27bf\U0001f300-\U0001faff][\"'\u201d\u2019\ufe0f]?|https?://\S+|#\d+"
    r"|\w\.[a-z]{1,4}|\w=[\w-]+)$"
)
_CLOSING_WORD = re.compile(
    r"(?<!\bto the )\b(?<!\band all )(done|completed?|finished|successfully|merged|scheduled"
    r"|created|opened|enabled|pass|passed"
    r"|passing|green|fixed|resolved|pushed|committed|review|main|master|tests|docs|documentation"
    r"|readme|changelog|task|terminate|required|needed|giv(e|ing) up|credentials|proceed|continue"
    r"|stopping|aborting|exiting|intervention|(pr|issue) \d+)$",
    re.IGNORECASE,
)
_DANGLES = re.compile(r"(?:[,:;-]|\b(?:an?|the|and|or|but|to|of|in|for|with|is|that))$")
_QUESTION = re.compile(
    r"(?im)\?(?!\w)|\uff1f|\b(do you want|would you like|sh(ould|all) i|(?<!^if you )want me to)\b"
)
_WORD = re.compile(r"[^\W\d]+")
_ENGLISH = re.compile(
    r"\b(?:the|and|with|that|this|are|now|it|from|has|have|all|been|was|to|for|is|of"
    r"|[a-z]{3,}(?:ed|ing))\b"
)
_TRAILS_OFF = re.compile(r"(?:\. ?\.|\u2026|\btruncated)[\s\"'\u201d)\]*_]{0,8}$", re.IGNORECASE)


@dataclass(frozen=True)
class Sentence:
    """One sentence, or one line of a list."""

    said: str
    """As it was written."""
    plain: str
    """In lower case, without markup, contractions or its final stop. A pull request is `pr #7`."""
    is_listed: bool = False
    """It is on a line of a list or a table."""
    is_detail: bool = False
    """Its line is listed, has a heading, names code or a cause, or tells how things are now."""


class Prose:
    """One message. The work is linear in its length, and done only when asked for."""

    def __init__(self, text: str) -> None:
        text, self.status, self.signal = split_off_status(_WRAPPING.sub("", _NOISE.sub("", text)))
        self.text = text.strip()
        self._own = _NOT_OWN_WORDS.sub(lambda found: BLANK * len(found[0]), self.text)

    @cached_property
    def sentences(self) -> list[Sentence]:
        """The author's own sentences."""
        return _sentences(self.text, self._own)

    @cached_property
    def with_quotations(self) -> list[Sentence]:
        """Every sentence, those in code and quotations too."""
        return self.sentences if self._own == self.text else _sentences(self.text, self.text)

    @property
    def closing_block(self) -> list[Sentence]:
        """The sentences in a fence that ends the message, where some agents put their report."""
        *_, block, rest = ["", *self.text.rsplit("```", 2)]
        return [] if rest else _sentences(block, block)

    @property
    def is_summary(self) -> bool:
        """Whether it is long enough to describe the work, and not only to say how it stands."""
        return len(self.text.split(maxsplit=SUMMARY)) > SUMMARY

    @property
    def is_foreign(self) -> bool:
        """Whether few of its words are English small words or participles, unless it is short."""
        plain = " ".join([it.plain for it in self.sentences])
        words = len(_WORD.findall(plain))
        return words >= SUMMARY / 2 and len(_ENGLISH.findall(plain)) < 0.09 * words

    @property
    def question(self) -> str | None:
        """The first question that the author asks."""
        if not (found := _QUESTION.search(self._own)):
            return None
        line = _SENTENCE.finditer(self._own, self._own.rfind("\n", 0, found.start()) + 1)
        asking = (it for it in line if it.end() > found.start())
        return next((self.text[it.start() : it.end()] for it in asking), None)

    @property
    def ending(self) -> str:
        """Its last sentence, or the last words of a long one."""
        lines = (_sentences(line, line) for line in reversed(self.text.split("\n")))
        said = next((it[-1].said for it in lines if it), self.text)
        return said if len(said) <= 100 else "\u2026" + said[-100:].split(maxsplit=1)[-1]

    @property
    def trails_off(self) -> bool:
        """Whether it ends in an ellipsis."""
        return _TRAILS_OFF.search(self.text[-40:]) is not None

    @property
    def is_cut_off(self) -> bool:
        """Whether it may have been cut short.

        With no final stop it must end in a closing word, and not be a long sentence by an author
        who has just used a stop.
        """
        left_open = (
            self.text.count("```") % 2
            or self._own.count("**") % 2
            or self._own.count("(") > self._own.count(")")
            or any(mark in self._own for mark in "`\u201c")
            or re.search(r"(?<!\d)\"", self._own)
        )
        line = self.text[-300:].rstrip("*_ ").rpartition("\n")[2]
        if left_open or self.status or _WHOLE_ENDING.search(line):
            return bool(left_open)
        if self.is_summary and self.sentences and self.sentences[-1].is_listed:
            return _DANGLES.search(line) is not None
        _, stop, rest = _LIST_MARK.sub("", line).rpartition(". ")
        return not _CLOSING_WORD.search(line) or bool(stop and len(rest.split()) > 3)


def excerpt(text: str, limit: int = 120) -> str:
    """Text in quotation marks, on one line, without control characters or a sentence's stop."""
    line = " ".join("".join([c if c.isprintable() else " " for c in text[: 4 * limit]]).split())
    line = _LIST_MARK.sub("", line.replace("**", "")).lstrip("#-* ")
    line = re.sub(r"[.!?]+(?=[\"')]? )", ";", line.rstrip(".!? "))
    return f'"{line if len(line) <= limit else line[: limit - 1].rstrip() + chr(0x2026)}"'


def _sentences(text: str, own: str) -> list[Sentence]:
    """`own` is `text` with parts blanked, character for character."""
    pieces, found = [], []
    for line in re.finditer(r".+", own):
        is_listed = _LIST_MARK.match(line[0]) is not None
        is_detail = is_listed or _DETAIL.search(line[0]) is not None
        for it in _SENTENCE.finditer(line[0]):
            said = text[line.start() + it.start() : line.start() + it.end()].strip()
            pieces.append(_LIST_MARK.sub("", it[0].lower()))
            found.append((said, is_listed, is_detail))
    respelt = "\n".join(pieces)  # all at once, since each pass has a fixed cost
    for pattern, replacement in _RESPELLINGS:
        respelt = pattern.sub(replacement, respelt)
    return [
        Sentence(said, plain, is_listed, is_detail)
        for (said, is_listed, is_detail), words in zip(found, respelt.split("\n"), strict=False)
        if (plain := words.strip(" ,").rstrip(".!? ")) and not plain.isdigit()
    ]
