"""`wakewatch scan` against only parsing the files: `python -m benchmarks.transcripts [FOLDER...]`.

With no folder it writes Claude Code transcripts: a gigabyte, and then four. Both contenders
are whole processes, and their CPU time is compared. The status is 1 if a target is missed.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import median_low
from tempfile import TemporaryDirectory

from tests.support.transcripts import Claude

ROUNDS = 5
MOST_TIMES_PARSING = 5.0
MOST_GROWTH = 1.25
"""Of the peak memory, for four times the files."""
PARSE = """
import json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in path.open("rb"):
        try:
            json.loads(line)
        except ValueError:
            pass
"""
_TEXT = "\n".join(it.read_text() for it in sorted(Path(json.__file__).parent.glob("*.py")))
_FIELDS = {"isSidechain": False, "userType": "external", "version": "2.1.47", "gitBranch": "main"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER")
    parser.add_argument("--megabytes", type=int, default=1000)
    options = parser.parse_args()
    print(
        "| files | MB | bytes a line | parsing | scan | ratio | peak memory |\n" + "|---" * 7 + "|"
    )
    results = [measure(it, it.name) for it in options.folders]
    if not options.folders:
        with TemporaryDirectory() as scratch:
            sessions = written(Path(scratch))
            for size, rounds in ((options.megabytes, ROUNDS), (4 * options.megabytes, 1)):
                while next(sessions) < size * 1e6:
                    pass
                results.append(measure(Path(scratch), "generated", rounds))
        if results[1][1] > MOST_GROWTH * results[0][1]:
            return 1
    return int(results[0][0] > MOST_TIMES_PARSING)


def measure(folder: Path, name: str, count: int = ROUNDS) -> tuple[float, float]:
    """The median round's ratio, and the peak memory. Parsing is timed around each round."""
    parsed, rounds = _run("-c", PARSE, folder)[0], []
    for _ in range(count):
        before, (scan, memory) = parsed, _run("-m", "wakewatch", "scan", folder)
        parsing = (before + (parsed := _run("-c", PARSE, folder)[0])) / 2
        rounds.append((scan / parsing, parsing, scan))
    ratio, parsing, scan = median_low(rounds)
    paths = list(folder.rglob("*.jsonl"))
    size, lines = (
        sum(it.stat().st_size for it in paths),
        sum(1 for it in paths for _ in it.open("rb")),
    )
    cells = f"{size / 1e6:,.0f} | {size // lines:,} | {parsing:.1f} s | {scan:.1f} s"
    spread = f"{min(rounds)[0]:.1f} to {max(rounds)[0]:.1f}"
    print(f"| {name} | {cells} | {ratio:.1f} ({spread}) | {memory:.0f} MB |", flush=True)
    return ratio, memory


def _run(*arguments: object) -> tuple[float, float]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], **quiet)
    _, status, used = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):  # real files have a damaged line or two
        sys.exit(f"{arguments[:3]} failed")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )


def written(folder: Path):
    """Writes sessions for ever, and gives the bytes so far after each."""
    chance, size, now = random.Random(1), 0, time.time() - 300 * 86_400

    def text(median: int) -> str:
        length = min(40_000, int(chance.lognormvariate(0, 1.3) * median))
        return _TEXT[(start := chance.randrange(len(_TEXT) - length)) : start + length]

    while True:
        story = Claude(now := now + 3600, f"/src/project-{chance.randrange(20)}", **_FIELDS)
        for _ in range(chance.randint(1, 12)):
            story.later(chance.expovariate(1 / 300)).prompt(text(200))
            for _ in range(chance.randint(1, 24)):
                _call(story, chance, text)
            story.say(f"{text(300)}\n\nShall I go on?").add("system", subtype="turn_duration")
        size += story.save(folder).stat().st_size
        yield size


def _call(story: Claude, chance: random.Random, text) -> None:
    reply, tool = f"msg_{chance.getrandbits(96):x}", chance.choice(["Read", "Bash", "Bash", "Edit"])
    story.reply({"type": "thinking", "thinking": text(250), "signature": text(400)}, reply)
    story.say(text(80), reply=reply)
    given = {
        "Read": {"file_path": text(30)},
        "Bash": {"command": text(60), "description": text(20)},
    }
    story.ask(
        tool, given.get(tool) or {"old_string": text(200), "new_string": text(250)}, reply=reply
    )
    for _ in range(2):
        story.add("progress", data={"type": "hook_progress", "command": text(40)})
    story.answer({"Read": text(3000), "Bash": f"{text(500)}\nok in 0.5s"}.get(tool, "Updated."))
    if tool == "Edit":
        story.records[-1]["toolUseResult"] = {"originalFile": text(8000)}


if __name__ == "__main__":
    sys.exit(main())
