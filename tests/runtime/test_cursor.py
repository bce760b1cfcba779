from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from tests.runtime.records import fetch, record
from wakewatch.runtime.cursor import Cursor, Fetched
from wakewatch.runtime.formats import Bookmark

LOG = [record(b"", offset) for offset in range(30)]


def test_a_restart_reads_again_only_what_was_waiting():
    cursor = Cursor()
    cursor.take(fetch(LOG, 0, 10))
    bookmark = cursor.bookmark([3, 4, 8])
    assert bookmark == Bookmark(10, [(3, 5), (8, 9)])

    cursor = Cursor(bookmark)
    taken = cursor.take(fetch(LOG, cursor.position, 12))
    assert [it.offset for it in taken] == [3, 4, 8, 10, 11]


def test_what_retention_has_removed_is_owed_no_longer():
    cursor = Cursor(Bookmark(10, [(3, 5)]))
    cursor.take(Fetched([], 20))
    assert cursor.bookmark([]) == Bookmark(20, [])


@given(st.data())
def test_each_record_counts_once_wherever_the_restarts_fall(data):
    cursor, waiting, judged = Cursor(), [], []
    for _ in range(data.draw(st.integers(0, 12))):
        more = fetch(LOG, cursor.position, cursor.position + data.draw(st.integers(0, 8)))
        waiting += [it.offset for it in cursor.take(more)]
        now = [offset for offset in waiting if data.draw(st.booleans())]
        judged += now
        waiting = [offset for offset in waiting if offset not in now]
        if data.draw(st.booleans()):
            cursor, waiting = Cursor(cursor.bookmark(waiting)), []
    waiting += [it.offset for it in cursor.take(fetch(LOG, cursor.position))]
    assert sorted(judged + waiting) == list(range(30))


@given(st.sets(st.integers(0, 40)))
def test_a_bookmark_holds_what_waits_in_the_fewest_ranges(waiting):
    owed = Cursor().bookmark(waiting).owed
    assert [offset for span in owed for offset in range(*span)] == sorted(waiting)
    assert all(before[1] < after[0] for before, after in pairwise(owed))
