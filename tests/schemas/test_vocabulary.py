import pytest
from dos import tokens as dos
from hypothesis import given
from hypothesis import strategies as st

from wakewatch_schemas import vocabulary as words

KEYS = list(dos.BLOCKED_REASONS)
TOKENS = [*dos.KNOWN_VERDICT_TOKENS, *dos.GateVerdict, *dos.OutcomeVerdict]
padding = st.text(" \t\n\u00a0", max_size=2)


def spellings(known):
    cased = st.sampled_from(known).map(str)
    cased = cased | cased.map(str.lower) | cased.map(str.title)
    return st.none() | st.text(max_size=12) | st.tuples(padding, cased, padding).map("".join)


@pytest.mark.parametrize("name", ["GateVerdict", "OutcomeVerdict"])
def test_the_enums_agree_with_dos_kernel_aliases_included(name):
    def members(module):
        return {key: str(it) for key, it in getattr(module, name).__members__.items()}

    assert members(words) == members(dos)


def test_every_token_that_dos_kernel_knows_has_a_claim():
    assert dict(words.ALIASES) == dos.LEGACY_TOKEN_ALIASES
    assert set(words.CLAIMS) == {dos.normalize_token(token) for token in TOKENS}


@given(spellings(TOKENS))
def test_normalising_agrees_with_dos_kernel(raw):
    assert words.normalize_token(raw) == dos.normalize_token(raw)


def test_the_sixteen_reasons_agree_with_dos_kernel():
    assert set(words.BLOCKED_REASONS) == set(KEYS)
    assert len(KEYS) == 16
    for key, theirs in dos.BLOCKED_REASONS.items():
        ours = words.BLOCKED_REASONS[key]
        assert ours.needs_person == theirs.operator_action_required
        assert ours.label and ours.fix
        for runs in range(4):
            remedy = words.remedy_for(key, runs)
            assert (f"/{remedy}" if remedy else "") == dos.recurring_self_heal_for(key, runs)


@given(spellings(KEYS), st.integers(-1, 5))
def test_look_up_and_recurrence_agree_with_dos_kernel(key, runs):
    ours, theirs = words.blocked_reason(key), dos.blocked_reason_for_key(key)
    assert (ours and ours.key) == (theirs and theirs.key)
    remedy = words.remedy_for(key, runs)
    assert (f"/{remedy}" if remedy else "") == dos.recurring_self_heal_for(key, runs)


@pytest.mark.parametrize(
    ("token", "shipped", "lying"),
    [("LIVE", 0, True), ("shipped-dirty", 0, True), ("LIVE", None, False), ("DRAIN", 0, False)],
)
def test_a_lie_needs_a_claim_of_delivery_and_a_measured_zero(token, shipped, lying):
    assert words.is_lying(token, shipped) is lying


@pytest.mark.parametrize(
    ("text", "token"),
    [
        ("docs/dispatch: archive 12 → verdict=WEDGE, child2 skipped", "BLOCKED"),
        ("(verdict=blocked-outcome)", "BLOCKED-OUTCOME"),
        ("verdict=RATE_LIMITED.", "RATE_LIMITED"),
        ('{"verdict": "STALE-STAMP"}', "STALE-STAMP"),
        ("**Verdict:** LIVE", "LIVE"),
        ("verdict = DRAIN | lane a", "DRAIN"),
        ("was verdict=RACE, now verdict=LIVE", "LIVE"),
        ("Verdict: live with it", None),
        ("verdict=LIVELY", None),
        ("emit verdict=LIVE|DRAIN", None),
        ("the site is LIVE", None),
        pytest.param("x" * 500_000 + " verdict=LIVE", "LIVE", id="long"),
    ],
)
def test_a_token_is_found_in_text(text, token):
    assert words.find_token(text) == token


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("held by a stale claim from run 12", "stale_claim_false_block"),
        ("the ship-oracle says that it shipped", "ship_oracle_false_positive"),
        ("claimed LIVE but made no commits", "lying_verdict_token"),
        ("two runs shared the scratch file", "preflight_scratch_race"),
        ("the child burned its turn budget", "wait_marker_runaway"),
        ("child2 was killed when the parent left", "child2_fanout_died_pre_ship"),
        ("the packet contradicts itself", "packet_incoherence"),
        ("the log is UTF-16", "encoding_mojibake"),
        ("the picks came with empty prompts", "body_empty_picks"),
        ("soak-gated until Friday", "lane_soak_gated"),
        ("all picks are in-flight", "lane_all_inflight_or_deferred"),
        ("the parent stopped waiting", "child_parked_pre_step9_no_envelope"),
        ("close-out is data-gated", "data_gated_closeout"),
        ("Needs a human to decide on the schema", "operator_decision"),
        ("reason_class=LANE_SOAK_GATED", "lane_soak_gated"),
        ("no operator decision is needed; the moon is full", "uncategorized_nonship"),
        ("verdict=BLOCKED the vendor's site is down", "uncategorized_nonship"),
        ("docs/dispatch: archive 2026-03-02 verdict=WEDGE", "gate_wedge_unspecified"),
        ("", "gate_wedge_unspecified"),
    ],
)
def test_free_text_gives_a_reason(text, key):
    assert words.reason_from_text(text).key == key
