"""What a message tells the script that runs its author: a status block, or a closing token."""

import re
from typing import NamedTuple

_STATUS_BLOCK = re.compile(
    r"(?:```\w*\n)?\*{0,2}(?:---\w{1,20}_STATUS---|RALPH_STATUS:)\*{0,2} *\n"
    r"(.{0,2000}?)(?:\*{0,2}---END_\w+---\*{0,2}|\n}(?!,))(?:\n```)?",
    re.DOTALL,
)
_SIGNAL = re.compile(
    r"(?im)^\**(?!\S*(?:\b|_)(?:no[tn]?|partial\w*|almost|iteration|loop|step|phase|plan\w*)[_-])"
    r"(?=<|\w+_)(?:<promise>|<)?(?:[a-z]+[_-]){0,3}(?:complete|done)(?:</promise>| ?/?>)?\**\Z"
    r"|^(?:HEARTBEAT_OK|NO_REPLY)\Z"
)
"""A last line that is a token, by which a script is told that the work, not a part, is done."""
_FIELD = re.compile(r"^\W{0,6}(\w+)\W{0,2}:\W{0,3}(.*)", re.MULTILINE)


class Told(NamedTuple):
    """A message, apart from what it tells the script."""

    text: str
    """The rest, with a block's advice as its last sentence."""
    status: str | None = None
    """`complete`, `in_progress` or `blocked`."""
    signal: str = ""
    """How it has said so, if that is `complete`."""


def split_off_status(text: str) -> Told:
    """A block says `complete` only together with its exit signal."""
    if "_STATUS" in text and (block := _STATUS_BLOCK.search(text)):
        fields = dict(_FIELD.findall(block[1]))
        status = fields.get("STATUS", "complete").strip().lower()
        if status == "complete" and fields.get("EXIT_SIGNAL", "")[:4].lower() != "true":
            status = "in_progress"
        advice = fields.get("RECOMMENDATION", "").rstrip(". ")
        rest = f"{text[: block.start()]}\n{text[block.end() :]}\n{advice and f'{advice}.'}"
        return Told(rest, status, "EXIT_SIGNAL: true")
    text = text.rstrip()
    if signal := _SIGNAL.search(text, max(0, len(text) - 80)):
        return Told(text[: signal.start()], "complete", signal[0])
    return Told(text)
