from hypothesis import given
from hypothesis import strategies as st

from wakewatch.health import tally
from wakewatch.health.recent import REMEMBERED, Recent


@given(st.lists(st.floats(0, 86_400), min_size=1, max_size=400))
def test_a_tally_keeps_its_total_its_order_and_its_bound(times):
    counted = []
    for at in times:
        tally.add(counted, at)
    assert tally.count(counted) == len(times)
    assert counted[::2] == sorted(counted[::2])
    assert len(counted) <= 128


def test_a_tally_is_exact_for_its_newest_and_never_ages_late():
    counted = []
    for second in range(10_000):
        tally.add(counted, float(second))
    assert tally.reached_since(counted, 32) == 10_000 - 32
    tally.drop(counted, 4_999)
    assert 3_750 <= tally.count(counted) <= 5_000


def test_recent_names_are_known_and_the_horizon_covers_the_rest():
    recent = Recent()
    for number in range(1000):
        assert recent.add(str(number), float(number))
        assert all(str(old) in recent for old in range(max(0, number - REMEMBERED), number, 16))
    forgotten = [number for number in range(1000) if str(number) not in recent]
    assert recent.horizon == max(forgotten)
    assert len(recent.marks) <= 2 * REMEMBERED * 6
