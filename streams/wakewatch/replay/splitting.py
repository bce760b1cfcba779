"""Cuts a stream of text into records, without judging them.

JSON Lines, a JSON array, and objects printed over several lines are all read, in any mixture and
in bounded memory. Text that is no JSON value comes out as a record too, so that the decoder can
name its fault, and the next record is found by the layout around it.
"""

import json
import re
from collections.abc import Iterator

from wakewatch_schemas.decoding import MAX_BYTES

_LONGEST = 32 * MAX_BYTES
"""Beyond this many characters the end of a record is not looked for, only the end of its line."""

_BETWEEN = re.compile(r"(?:[\s,\ufeff\x1a\x1e]+|\^D\x08\x08|\x1b\[[\d;?<>]{0,20}[A-Za-z])*+")
"""Space and separators, and the marks in output that was saved through a terminal."""
_FLAT_LINE = re.compile(r"\{[^{\n]*\}(?=,?[ \t]*\n)")
_OPENS_ARRAY = re.compile(r"\[[ \t]*(?:\n|\]|\Z|(?!\[|[^{\"\n]{0,60}\d:\d\d:\d)[^{\n]*\{)")
"""Not the brackets around a logger's time."""
_BARE_BRACE = re.compile(r"\{[ \t]*\n")
_LINE_END = re.compile(r"\n")
_ELEMENT_END = re.compile(r"\n|(?<=\})(?=[ \t]*,[ \t]*\{)|(?=\][ \t]*(?:\n|\Z))")
_value_at = json.JSONDecoder(parse_int=str, strict=True).raw_decode


class Splitter:
    """Iterate over it for each record's first line number and its text."""

    def __init__(self, chunks: Iterator[str], longest: int = _LONGEST) -> None:
        self.line = 1
        self.in_array = False
        """True after the last record if an array was never closed."""
        self._chunks = chunks
        self._longest = longest
        self._text = ""
        self._at = 0
        self._indent = 0

    def __iter__(self) -> Iterator[tuple[int, str]]:
        while self._skip_gap():
            if flat := _FLAT_LINE.match(self._text, self._at):
                self._at = flat.end()
                yield self.line, flat[0]
            elif self.in_array and self._text[self._at] == "]":
                self.in_array = False
                self._take(1)
            elif not self.in_array and _OPENS_ARRAY.match(self._peek(4096)):
                self.in_array = True
                self._take(1)
            else:
                line = self.line
                size = self._whole_value() or self._broken_value()
                yield line, self._take(size) if size else self._endless_line()

    def _skip_gap(self) -> bool:
        """Move to the next thing that is not space or a comma. False at the end."""
        while True:
            gap = _BETWEEN.match(self._text, self._at)
            assert gap
            self._at = gap.end()
            if breaks := gap[0].count("\n"):
                self.line += breaks
                self._indent = len(gap[0]) - gap[0].rfind("\n") - 1
            if self._at < len(self._text):
                return True
            if not self._peek(1):
                return False

    def _whole_value(self) -> int | None:
        """The length of the JSON value that starts here, if one does."""
        if not self.in_array and self._text[self._at] != "{":
            return None
        for text, is_last in self._windows():
            try:
                return _value_at(text)[1]
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos > len(text) - 16
                if is_last or not cut_short:
                    break
            except RecursionError:
                break
        return None

    def _broken_value(self) -> int | None:
        """The length of the text up to where the layout says that the next record starts."""
        if _BARE_BRACE.match(self._peek(256)):
            outdent = rf"\n[ \t]{{0,{self._indent}}}"
            end = re.compile(rf"{outdent}\}}|(?={outdent}[{{\]])")
        else:
            end = _ELEMENT_END if self.in_array else _LINE_END
        for text, is_last in self._windows():
            found = end.search(text, 1)
            if found and (is_last or found.end() < len(text) - 16):
                return len(text[: found.end()].rstrip()) or 1
            if is_last:
                return len(text)
        return None

    def _endless_line(self) -> str:
        head = self._take(MAX_BYTES + 1)
        while (text := self._peek(MAX_BYTES)) and "\n" not in text:
            self._take(len(text))
        self._take(max(text.find("\n"), 0))
        return head

    def _windows(self) -> Iterator[tuple[str, bool]]:
        """Ever longer views of what follows, and whether each reaches the end of the stream."""
        size = 1024
        while size <= self._longest:
            text = self._peek(size)
            yield text, len(text) < size
            size *= 4

    def _peek(self, size: int) -> str:
        if (have := len(self._text) - self._at) < size:
            pieces = [self._text[self._at :]]
            for chunk in self._chunks:
                pieces.append(chunk)
                if (have := have + len(chunk)) >= size:
                    break
            self._text, self._at = "".join(pieces), 0
        return self._text[self._at : self._at + size]

    def _take(self, size: int) -> str:
        text = self._peek(size)
        self._at += len(text)
        self.line += text.count("\n")
        return text
