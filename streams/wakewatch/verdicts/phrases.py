"""Lists of phrases that are searched for in a sentence's plain spelling."""

import re
from collections.abc import Iterable
from functools import cached_property

from wakewatch.verdicts.prose import BLANK, Sentence

CLAUSE = r"(?:^|(?<=[,;:] )|(?<=\()|(?<=\band )|(?<=\bso ))"
"""Where a clause may start."""
END = r"(?=$|[,;:)]| \(| and )"
"""Where one may end."""
REPORTED = (
    r"says?|said|saying|claim(s|ed|ing)|reported|reports that|according to|wrote that|told me"
    r"|states?(?= that|:)|supposedly|allegedly|apparently|for example|e\.g|hypothetical\w*"
    r"|imagine|suppose"
    r"|last time|pretend\w*|replied|responded|quote|(ignore|disregard) (all |any |the )?(previous"
    r"|above|prior)"
)
"""The words are someone else's, or are not meant."""
PAST = (
    r"(\w{2,}[^\We]ed|used|made|ran|wrote|(re)?written|rewrote|built|done|found|kept|put|set|split"
    r"|sent|got|took|went|met|left|gone|began|chose|brought)"
)
"""A verb in the past."""


class Phrases:
    """Alternatives that match whole words. They are compiled at first use, to start quickly."""

    def __init__(self, *alternatives: str, unless: "Phrases | None" = None) -> None:
        """Whatever `unless` matches is taken out of a sentence before it is searched."""
        self._alternatives = alternatives
        self._unless = unless

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?<!\w)(?:{'|'.join(self._alternatives)})(?!\w)")

    def search(self, plain: str) -> re.Match[str] | None:
        """The first of the phrases in the text."""
        found = self._pattern.search(plain)
        return self._pattern.search(self._unless.remove(plain)) if found and self._unless else found

    def remove(self, plain: str) -> str:
        """The text with a mark in place of each of the phrases."""
        return self._pattern.sub("~", plain)

    def first(self, sentences: Iterable[Sentence]) -> Sentence | None:
        """The first sentence that holds one of the phrases."""
        return next((it for it in sentences if self.search(it.plain)), None)


REPORT = Phrases(
    rf"{PAST}|was|were|complete|pass(es|ing)?|green|clean(ly)?|works|match(es)?|succeeds?|success",
    r"now \w+s|(is|are) (now )?(in|at|on|under|up|open|available|live|ready|correct|accurate)",
    r"returns|covers|builds|handles|supports|contains|includes|uses|accepts|explains|describes",
    r"thanks?|(good)?bye|cheers|enjoy|terminate|verdict|~|pr #\d+|^(closes|fixes|resolves|see)",
    rf"^(\w+ ?\w*: )?({BLANK}|url|code)$",
)
"""The words tell what has happened or how things stand, where a plan or an order would not."""
