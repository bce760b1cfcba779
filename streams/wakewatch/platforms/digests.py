"""What is kept of a session's content: hashes, and a bounded piece of its prose.

The hook command imports this, so it needs only the standard library.
"""

import hashlib
import json
import re
from json.encoder import encode_basestring_ascii as _quote

MAX_MESSAGE = 8000
EDITORS = frozenset(
    {
        *("edit", "multiedit", "notebookedit", "edit_file", "replace", "str_replace"),
        *("write", "write_file", "create", "create_file", "patch", "apply_patch"),
    }
)
"""The tools that change a file, in lower case."""

_WRAPPER = r'\w{1,60}=(?:"[^"\n]{0,200}"|\S{0,200}+)|sudo|env|rtk|timeout \w{1,6}|time'
_BREAK = r"""[;&|(\n](?<![\w"']\()(?:(?<!\|)|[ |])"""  # not as in a search for "(jest|pytest)"
COMMAND = rf"{_BREAK}[ \t]{{0,40}}(?:(?>{_WRAPPER}) ){{0,8}}(?:\S{{0,200}}/)?"
"""What stands before a program's name in a shell command: variables, wrappers and its folder.
Put a line feed before the command: a pattern that may start at `^` is tried at every letter."""

_REASONS = {"command": "description", "cmd": "justification", "old_string": "instruction"}
_GIT_COMMIT = re.compile(rf"{COMMAND}git(?: +-[Cc] +\S{{1,400}}){{0,8}} +commit(?![\w-])")
_SHELL_PATCH = re.compile(r"\s*(?:cd [^\n&]{1,400}&& *)?apply_?patch\b")
_NEW_COMMIT = re.compile(r"^\[[^\]\n]{1,300} ([0-9a-f]{7,64})\] ", re.MULTILINE)
_NO_COMMIT = re.compile(r"nothing to commit|nothing added to commit|no changes added to commit")
_NUMBER = r"\d[\d.]{0,29}+"
_SECONDS = r" ?(?:[mun]?s|\\u00b[50]s|secs?|(?:milli)?seconds?)\b"
_CALL_ID = r"(?=[A-Za-z]{0,60}\d)[0-9A-Za-z]{12,60}"
_VOLATILE = [
    (re.compile(hint.encode()).search, re.compile(volatile, re.ASCII).sub)
    for hint, volatile in {
        r":00:00": r"\d(?:\d{3}-\d\d-\d\d[T ]\d)?\d?:\d\d:\d\d(?:[.,]\d{1,9})?",
        rf"0{_SECONDS}": rf"{_NUMBER}(?:[hm] ?{_NUMBER}){{0,2}}{_SECONDS}",
        r"uration": r'uration\w{0,9}\\?": ?[\d.]{1,30}',
        r"-[0-9a-f]{4}-[0-9a-f]{12}": r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        r" at 0x": r" at 0x[0-9a-f]{6,16}",
        r"call_": rf"\bcall_{_CALL_ID}",
        r"toolu_": rf"\btoolu_{_CALL_ID}",
        r"Chunk ID: ": r"Chunk ID: \w{1,40}",
    }.items()
]
"""Times, durations, UUIDs, addresses, and ids of calls and chunks, as they stand in JSON. Each is
slow to look for, so it is taken out only of a result that shows its hint near its start or end.
Hints are sought with each digit as a 0, since a search for a fixed first letter is much quicker."""
_ENDS = 500
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr).encode


def digest(*values: object) -> str:
    """A hash that is equal for equal JSON, whatever the order of its keys."""
    return _hashed(",".join([_quote(it) if type(it) is str else _encode(it) for it in values]))


def input_digest(arguments: object) -> str | None:
    """The hash of a call's arguments, or None if they were not seen.

    A model words its reason for a command or an edit anew each time, and that changes nothing.
    """
    if isinstance(arguments, dict):
        reasons = [reason for what, reason in _REASONS.items() if what in arguments]
        arguments = {name: value for name, value in arguments.items() if name not in reasons}
    return None if arguments is None else digest(arguments)


def output_digest(result: object) -> str | None:
    """The hash of a call's result, without what differs each time, or None if it was not seen."""
    if result is None:
        return None
    text = _encode(result)
    ends = text if len(text) <= 2 * _ENDS else text[:_ENDS] + text[-_ENDS:]
    shape = ends.encode().translate(_AS_ZEROS)
    for has_hint, replace in _VOLATILE:
        if has_hint(shape):
            text = replace("~", text)
    return _hashed(text)


def delivery(
    tool: str, arguments: object, printed: object, failed: bool
) -> tuple[str | None, str | None]:
    """An edit or a commit is progress: which of them the call made, if any, and its hash."""
    if commit := commit_digest(arguments, printed, failed):
        return "commit", commit
    if not failed and (tool.lower() in EDITORS or _SHELL_PATCH.match(command_of(arguments))):
        return "edit", input_digest(arguments)
    return None, None


def commit_digest(arguments: object, output: object, failed: bool) -> str | None:
    """The hash of the commit that a shell call made, or None if it made none."""
    command = command_of(arguments)
    if not ("commit" in command and _GIT_COMMIT.search(f"\n{command}")):
        return None
    printed = output if isinstance(output, str) else ""
    if commits := _NEW_COMMIT.findall(printed):
        return digest(commits[-1][:7])
    return None if failed or _NO_COMMIT.search(printed) else digest(command, printed)


def command_of(arguments: object) -> str:
    """The shell command of a call, or "" if it has none. Codex may edit through its shell, and
    the lines of such a patch are no commands."""
    given = arguments if isinstance(arguments, dict) else {}
    command = given.get("command") or given.get("cmd")
    if isinstance(command, list):  # a program and its arguments, or a shell and its script
        is_script = command[1:2] in (["-c"], ["-lc"])
        command = " ".join(map(str, command[2:] if is_script else command))
    if not isinstance(command, str):
        return ""
    before, is_patch, rest = command.partition("*** Begin Patch")
    return before + rest.rpartition("*** End Patch")[2] if is_patch else command


def _hashed(elements: str) -> str:
    return hashlib.sha256(f"[{elements}]".encode()).hexdigest()[:32]


def clipped(text: object, limit: int = MAX_MESSAGE) -> str | None:
    """Valid Unicode of up to about that length, or None. The middle goes: triage reads the end."""
    if isinstance(text, bool) or not isinstance(text, (str, int)):
        return None
    whole = str(text).strip()
    if len(whole) > limit:
        whole = f"{whole[: limit // 4]} [...] {whole[-(limit * 3 // 4) :]}"
    return whole.encode(errors="replace").decode() or None
