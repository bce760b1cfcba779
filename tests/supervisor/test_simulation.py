from benchmarks.supervisor import RECOVERERS, Day


def test_the_supervisor_finishes_more_than_none_and_wastes_less_than_retrying_everything():
    none, everything, ours = (Day(name, seed=1, agents=30).run() for name in RECOVERERS)
    assert ours["finished"] > none["finished"]
    assert ours["paged"] < none["paged"]
    assert ours["wasted"] < everything["wasted"]
