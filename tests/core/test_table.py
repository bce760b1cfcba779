"""The issue table keeps live objects only for issues that are running."""

import tracemalloc

from benchmarks.speed.workload import quiet_issue
from wakewatch.core import IssueStage
from wakewatch.core.table import IssueTable, Packed
from wakewatch.health.issue import Issue, Run
from wakewatch.settings import Settings


def saved(issue):
    table = IssueTable()
    table.changed[b"key"] = issue
    table.save(0.0)
    return table


def running():
    return Issue("fleet", "issue", runs=[Run("run", 0.0, 0.0, 0.0)])


def test_packed_values_come_back_as_they_went_in():
    values = {b"empty": b"", b"long": b"abc" * 1000, b"gone": b"x"}
    packed = Packed()
    packed.update(values)
    assert packed.pop(b"gone") == values.pop(b"gone") and packed.get(b"gone") is None
    assert packed == values
    assert packed.popitem() == values.popitem() and len(packed) == 1


def test_an_issue_stays_live_until_its_run_ends():
    table = saved(issue := running())
    assert table.get(b"key") is issue
    issue.runs.clear()
    table.changed[b"key"] = issue
    table.save(1.0)
    assert table.get(b"key") == issue and table.get(b"key") is not issue


def test_a_run_that_has_gone_silent_is_kept_only_as_bytes():
    table = saved(issue := running())
    table.save(300.0)
    assert table.get(b"key") is issue
    table.save(600.0)
    assert table.get(b"key") == issue and table.get(b"key") is not issue


def test_a_deleted_record_is_gone_from_the_cache_too():
    table = saved(running())
    table.changed[b"key"] = None
    assert table.save(300.0) == {b"key": None}
    assert table.get(b"key") is None


def test_a_cached_issue_is_not_kept_as_bytes_too():
    table = saved(Issue("fleet", "issue"))
    table.changed[b"key"] = running()
    table.save(1.0)
    assert not table.stored


def test_changes_made_while_cached_outlive_the_cache():
    table = saved(issue := running())
    table.save(300.0)
    issue.agent_id, table.changed[b"key"] = "agent", issue
    for now in (600.0, 900.0, 1200.0):
        table.save(now)
    assert table.get(b"key") == issue and table.get(b"key") is not issue


def test_a_quiet_record_takes_under_two_thirds_of_its_stored_size():
    stage = IssueStage(Settings())
    for event in quiet_issue(1, 1.7e9):
        stage.apply(event)
    [stored] = stage.take_changes().records.values()
    packed = Packed()
    packed[b"first"] = stored
    tracemalloc.start()
    packed[b"second"] = stored
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0 < taken < len(stored) * 2 / 3
