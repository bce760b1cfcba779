"""Sources files as people write and save them."""

from pathlib import Path

import pytest
from pydantic import SecretStr

from wakewatch.datasources.sources.loading import load_sources
from wakewatch.settings import UserError

CLEAN = """\
sources:
  - id: no
    endpoint: https://a.test/v1
    interval: 10m
    risk: low
    trusted_domains: [a.test]
    headers: {X-Version: 1.10}
    profile: {format: json, fields: [id], statuses: [200]}
"""
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.fixture
def load(tmp_path):
    def load(text, **more):
        path = tmp_path / "sources.yaml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_sources(path, **more)

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(" ", "\xa0"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("trusted_domains: [a.test]", "Trusted-Domains: '*.A.test'"),
        CLEAN.replace("low", "LOW").replace("json", "JSON").replace("10m", "600"),
        CLEAN.replace("[200]", "200").replace("[id]", "{id: }") + "    docs:\n",
        CLEAN.replace("- id: no", "no:"),
        CLEAN.removeprefix("sources:\n"),
        "shared: &low {risk: low}\n" + CLEAN.replace("risk: low", "<<: *low"),
    ],
)
def test_reads_like_the_clean_file(load, text):
    source = load(text).targets["no"].source
    assert source == load(CLEAN).targets["no"].source
    assert source.headers == {"X-Version": "1.10"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no list of `sources:`"),
        ("version: 2\n" + CLEAN, "only `version: 1`"),
        (CLEAN + "    risk: high\n", "line 9, column 5: the key 'risk' is given twice"),
        (CLEAN.replace("    risk", "\trisk"), "indent with spaces"),
        (CLEAN + '    name: "hunter2\n', "line 10"),
        (LAUGHS, "with aliases expanded"),
        ("a: &a [*a]", "with aliases expanded"),
        ("[" * 1_000_000, "levels deep|nesting depth"),
        ("sources: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
        (b"\x00\x01\x02binary", "not YAML"),
    ],
    ids=range(10),
)
def test_an_unreadable_file_is_refused_with_the_cause(load, text, message):
    with pytest.raises(UserError, match=message) as refusal:
        load(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{id: b, endpont: 'http://b.test'}", "did you mean endpoint?"),
        ("{id: b}", "endpoint is missing"),
        ("{id: b, endpoint: 'ftp://me:hunter2@b.test'}", "not an http:// or https:// URL"),
        ("{id: no, endpoint: 'http://b.test'}", "the same id"),
        ("{id: b, endpoint: 'http://b.test', trusted_domains: ['https://b.test']}", "bare domain"),
        ("{id: b, endpoint: 'http://b.test', profile: {fields: {a: text}}}", "one of string"),
        (
            "{id: b, endpoint: 'http://b.test', profile: {format: html, items: 'a['}}",
            "CSS selector",
        ),
        ("just words", "source 2"),
    ],
)
def test_a_bad_source_is_named_and_the_rest_are_kept(load, entry, message):
    sources = load(f"{CLEAN}  - {entry}\n")
    assert list(sources.targets) == ["no"]
    [problem] = sources.problems
    assert message in problem
    assert "hunter2" not in problem


def test_the_configured_endpoint_wins_over_the_file_and_that_over_the_fallback(load):
    def in_force(text, **configured):
        secret = {name: SecretStr(url) for name, url in configured.items()}
        endpoint = load(text, configured=secret).targets["no"].in_force()
        return endpoint.layer, endpoint.endpoint

    text = CLEAN + "    fallback: https://old.test/\n"
    assert in_force(text, no="https://b.test/?token=abcdef") == (
        "configured",
        "https://b.test/?token=${NO_TOKEN}",
    )
    assert in_force(text) == ("default", "https://a.test/v1")
    assert in_force(text.replace("endpoint:", "#")) == ("fallback", "https://old.test/")


def test_the_example_is_valid():
    sources = load_sources(Path(__file__).parents[2] / "examples" / "datasources.yaml")
    assert (len(sources.targets), sources.problems) == (4, [])
