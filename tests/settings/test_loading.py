import os

import pytest

from wakewatch.settings import Settings, SettingsError, load_settings
from wakewatch.settings.base import parse_duration, spell_duration

FILE = """
[kafka]
broker = "from-file:9092"
partitions = 8

[rules]
settle = "1m"

[rules.crash_loop]
runs = 4

[fleets.Research.crash_loop]
runs = 7
high_runs = 20

[agents.builder.crash_loop]
runs = 9
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WAKEWATCH_")]:
        monkeypatch.delenv(name)

    def loaded(text="", encoding="utf-8", **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"WAKEWATCH_{name}", value)
        (tmp_path / "w.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "w.toml")

    return loaded


def test_an_empty_file_is_the_defaults(load):
    assert load() == Settings()


def test_a_variable_wins_over_the_file_and_a_flag_over_both(load):
    settings = load(FILE, KAFKA__BROKER="from-env:9092", RULES__CRASH_LOOP__HIGH_RUNS="11")
    assert (settings.kafka.broker, settings.kafka.partitions) == ("from-env:9092", 8)
    assert (settings.rules.crash_loop.runs, settings.rules.crash_loop.high_runs) == (4, 11)
    assert settings.changed(kafka={"broker": None}) == settings
    assert settings.changed(kafka={"broker": "flag:1"}).kafka.servers == ["flag:1"]


def test_an_agents_rules_lie_over_its_fleets_and_those_over_the_general_ones(load):
    settings = load(FILE)
    rules = settings.rules_for("Research", "agent-7", "builder")
    assert (rules.crash_loop.runs, rules.crash_loop.high_runs, rules.settle) == (9, 20, 60)
    assert settings.rules_for("Research").crash_loop.runs == 7
    assert settings.rules_for("other").crash_loop.runs == 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load(f"# café\n{FILE}".replace("\n", "\r\n"), encoding) == load(FILE)


def test_no_break_spaces_from_a_web_page_are_spaces_except_in_a_string(load):
    assert load(FILE.replace(" ", "\u00a0")) == load(FILE)
    assert load('[kafka]\nusername\u00a0= "a\\"\u00a0b"').kafka.username == 'a"\u00a0b'


def test_keys_may_have_capitals_and_hyphens(load):
    assert load("[Rules.Crash-Loop]\nHigh-Runs = 12").rules.crash_loop.high_runs == 12


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[kafka]\nbrokr = 'x'", "unknown key kafka.brokr; did you mean kafka.broker?"),
        ("[kafak]\nbroker = 'x'", "did you mean kafka?"),
        ("[fleets.a.crash_lop]\nruns = 1", "did you mean fleets.a.crash_loop?"),
        ("partitions = 3", "did you mean kafka.partitions?"),
        ("[rules]\nsettle = 'soon'", "rules.settle: 'soon' is not a duration"),
        ("[rules]\nsettle = true", "rules.settle: true or false is not a duration"),
        ("[rules]\nsettle = nan", "rules.settle"),
        ("[rules]\nsettle = 30s", "line 2"),
        ("[rules]\nsettle = 1\nSettle = 2", "settle is given twice"),
        ("[rules]\nsettle = \u201c30s\u201d", "curly quotes"),
        ("[kafka]\npartitions = 0", "kafka.partitions"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("a = " + "9" * 5000, "not valid TOML"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_names_the_file_and_the_way_out(load, text, words):
    with pytest.raises(SettingsError, match=r"w\.toml") as caught:
        load(text)
    assert words in str(caught.value)


@pytest.mark.parametrize("name", ["KAFKA__BROKR", "KAFAK__BROKER", "KAFKA_BROKER"])
def test_a_misspelt_variable_is_named(load, name):
    with pytest.raises(SettingsError, match=f"WAKEWATCH_{name}: .*did you mean"):
        load(**{name: "x"})


def test_the_variables_that_kubernetes_sets_for_a_service_are_no_mistake(load):
    assert load(WORKER_PORT="tcp://127.0.0.1:9470", SERVICE_HOST="127.0.0.1") == Settings()


def test_a_secret_is_in_no_error_and_no_repr(load):
    assert "hunter2" not in repr(load("[kafka]\npassword = 'hunter2'"))
    for mistake in ("pasword = 'hunter2'", "password = ['hunter2']", "password = hunter2"):
        with pytest.raises(SettingsError) as caught:
            load(f"[kafka]\n{mistake}")
        assert "hunter2" not in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SettingsError, match=r"cannot read .*absent\.toml"):
        load_settings(tmp_path / "absent.toml")


@pytest.mark.parametrize(
    ("text", "seconds", "spelt"),
    [
        ("90", 90, "2 min"),
        ("500ms", 0.5, "0.5 s"),
        ("1H 30M", 5400, "1 h 30 min"),
        ("3 days", 259_200, "3 days"),
    ],
)
def test_durations_are_read_and_spelt(text, seconds, spelt):
    assert parse_duration(text) == seconds
    assert spell_duration(seconds) == spelt
