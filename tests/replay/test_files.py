import gzip
import json
import re

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from tests.support.recordings import as_lines, wakeup
from wakewatch.replay.files import read_file, total_size
from wakewatch.replay.intake import Intake
from wakewatch.replay.ordering import OrderedEvents
from wakewatch.replay.splitting import Splitter
from wakewatch.settings import UserError
from wakewatch_schemas import from_mapping

AWKWARD = 'é 😀 "},{" [\\ \u2028'
RECORDS = [wakeup(number, reason=AWKWARD, extra=[{"a": 1}, {"b": {}}]) for number in range(3)]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


@pytest.fixture
def read(tmp_path):
    """The events in a file, and the complaints, less the folder."""

    def events_and_complaints(content):
        (file := tmp_path / "f").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        said = []
        with OrderedEvents() as events:
            read_file(file, Intake(events, said.append))
            return list(events), [line.replace(f"{tmp_path}/", "") for line in said]

    return events_and_complaints


def causes(complaints):
    return [re.match(r"f:\d+: \w+", complaint)[0] for complaint in complaints]


LAYOUTS = {
    "lines": LINES,
    "no last line end": LINES.rstrip(),
    "crlf and blank lines": "\r\n" + LINES.replace("\n", " \r\n\r\n"),
    "cr": LINES.replace("\n", "\r"),
    "commas": LINES.replace("\n", ",\n"),
    "one line": LINES.replace("\n", ""),
    "reversed": as_lines(*reversed(RECORDS)),
    "array": json.dumps(RECORDS),
    "pretty array": json.dumps(RECORDS, indent=2),
    "flat array": json.dumps(RECORDS, indent=0),
    "arrays": as_lines(RECORDS[:2], [], RECORDS[2:]),
    "pretty objects": "\n".join(json.dumps(record, indent="\t") for record in RECORDS),
    "files with a BOM, joined": "".join(f"\ufeff{as_lines(record)}" for record in RECORDS),
    "utf-16": LINES.encode("utf-16"),
    "utf-16 with no BOM": LINES.encode("utf-16-be"),
    "gzip": gzip.compress(LINES.encode()),
    "gzipped utf-16 array": gzip.compress(json.dumps(RECORDS, indent=1).encode("utf-16")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_like_clean_lines(read, layout):
    assert read(LAYOUTS[layout]) == ([from_mapping(record) for record in RECORDS], [])


@pytest.mark.parametrize("content", ["", "\n\n", "[]", "[\n]\n", gzip.compress(b"", mtime=0)])
def test_an_empty_file_is_no_error(read, content):
    assert read(content) == ([], [])


BAD_LINES = {
    '{"id": "cut short", "messages": [': "invalid_json",
    '{"id": "cut in a str': "invalid_json",
    "{": "invalid_json",
    "[INFO] starting": "invalid_json",
    "[1, 2]": "invalid_json",
    "null": "invalid_json",
    "\udcff": "invalid_json",
    "[" * 3000: "too_deep",
    '{"a":' * 3000 + "1" + "}" * 3000: "too_deep",
    json.dumps(wakeup(9, issue_id=None)): "missing_field",
    json.dumps(wakeup(9, type="agent.sleep")): "unknown_type",
    json.dumps(wakeup(9, time="2999-01-01T00:00:00Z")): "future_time",
    json.dumps(wakeup(9, reason="x" * 600_000)): "too_large",
    '{"a": "' + "x" * 20_000_000: "too_large",
}


@pytest.mark.parametrize("bad", BAD_LINES, ids=lambda line: ascii(line[:20]))
def test_a_bad_line_is_named_and_costs_no_other(read, bad):
    text = as_lines(wakeup(1), "", bad, wakeup(2), bad, wakeup(3))
    events, said = read(text.encode(errors="surrogateescape"))
    assert [event.id for event in events] == ["w1", "w2", "w3"]
    assert causes(said) == [f"f:{line}: {BAD_LINES[bad]}" for line in (3, 5)]


@pytest.mark.parametrize(("indent", "line"), [(None, 1), (2, 8)])
@pytest.mark.parametrize("mistake", ['"w2" "', "'w2'"])
def test_a_broken_element_of_an_array_costs_no_other(read, indent, line, mistake):
    text = json.dumps([wakeup(1), wakeup(2), wakeup(3)], indent=indent)
    events, said = read(text.replace('"w2"', mistake))
    assert [event.id for event in events] == ["w1", "w3"]
    assert causes(said) == [f"f:{line}: invalid_json"]


@pytest.mark.parametrize("count", [3, 5000])
def test_a_zstd_file_that_was_cut_short_says_so(read, count):
    frames = [zstandard.compress(as_lines(*map(wakeup, range(count))).encode())] * 2
    assert [len(it) for it in read(b"".join(frames))] == [2 * count, 0]
    for cut in (frames[0][:-20], b"".join(frames)[:-20]):
        assert "the rest of the file is lost" in read(cut)[1][-1]


def test_a_file_that_was_cut_short_gives_what_it_has_and_says_so(read):
    many = [wakeup(number) for number in range(5000)]
    events, said = read(gzip.compress(as_lines(*many).encode())[:-200])
    assert len(events) > 4800
    assert "broken gzip" in said[-1]
    events, said = read(json.dumps(many)[:-1])
    assert len(events) == 5000
    assert said == ["f:1: invalid_json: the file ends before its array is closed"]


def test_a_time_with_no_zone_is_said_once_and_a_tick_may_be_in_the_future(read):
    zoneless = [wakeup(number, time="2026-03-02 09:15:00") for number in (2, 3)]
    tick = {"type": "clock.tick", "time": "2999-01-01T00:00:00Z"}
    events, said = read(as_lines(wakeup(1), *zoneless, tick))
    assert len(events) == 4
    assert said == ["note: times with no zone are read as UTC (the first is at f:2)"]


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        total_size([tmp_path / "absent"])
    with pytest.raises(UserError, match="folder"):
        total_size([tmp_path])


PIECES = [*'{}[]",:\n \\x', json.dumps(wakeup(1)), json.dumps(RECORDS, indent=1)]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.integers(1, 200))
def test_splitting_ends_and_does_not_depend_on_how_the_text_arrives(text, size):
    chunks = (text[start : start + size] for start in range(0, len(text), size))
    assert list(Splitter(chunks)) == list(Splitter(iter([text])))
