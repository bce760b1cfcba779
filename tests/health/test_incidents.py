import pytest

from wakewatch.testing import Story


@pytest.fixture
def story():
    """An issue with an open incident."""
    story = Story()
    story.progress(digest="first")
    story.laps(2, wake={"recovery": True}, lasting="2m")
    story.wait("1m")
    assert len(story.raised) == 1
    return story


@pytest.mark.parametrize(
    ("fresh_start", "resolution"),
    [
        (lambda story: story.progress(digest="second"), "progress"),
        (lambda story: story.progress(digest=""), "progress"),
        (lambda story: story.wake(source="human"), "human"),
        (lambda story: story.update(title="Renamed", by="human"), "human"),
    ],
)
def test_a_fresh_start_resolves_at_once(story, fresh_start, resolution):
    fresh_start(story)
    story.wait("1s")
    assert story.resolutions == [resolution]
    assert story.of("escalation.resolved")[0].incident_id == story.raised[0].incident_id
    assert story.health() == ("idle", None)


@pytest.mark.parametrize(
    "no_fresh_start",
    [
        lambda story: story.progress(digest="first"),
        lambda story: story.wake(source="agent", outcome="coalesced"),
        lambda story: story.update(assignee="agent", agent_id="another", by="agent"),
        lambda story: (story.update(status="closed", by="agent"), story.update(status="open")),
        lambda story: (story.update(assignee="human", by="human"), story.update(assignee="agent")),
    ],
)
def test_what_real_loops_are_made_of_resolves_nothing(story, no_fresh_start):
    no_fresh_start(story)
    story.wait("1h")
    assert (len(story.raised), story.resolutions) == (1, [])
    assert story.health() == ("zombie", "recovery_loop")


@pytest.mark.parametrize(
    ("change", "resolution"),
    [({"status": "closed"}, "closed"), ({"assignee": "human"}, "handed_off")],
)
def test_anything_else_must_hold_for_five_minutes_with_no_run(story, change, resolution):
    story.update(**change)
    story.wait("4m")
    story.laps()
    story.wait("4m")
    assert (story.health(), story.resolutions) == (("untracked", None), [])
    story.wait("2m")
    assert story.resolutions == [resolution]


def test_a_hand_back_after_five_minutes_is_a_fresh_start(story):
    story.update(assignee="human")
    story.wait("6m")
    story.update(assignee="agent")
    story.wait("1h")
    assert (len(story.raised), story.health()) == (1, ("idle", None))


def test_a_relapse_is_a_new_incident(story):
    story.progress()
    story.laps(5, wake={"recovery": True})
    assert len({raised.incident_id for raised in story.raised}) == 2


TIMER = {"source": "timer"}
GAVE_UP = [{"role": "assistant", "text": "I cannot continue without the deploy key. Giving up."}]
BAD_ROUNDS = {
    "errored": {"messages": GAVE_UP},
    "blocked": {"verdict": "BLOCKED", "blocked_reason": "operator_decision"},
    "crash_loop": {"status": "failed", "error_code": "boom"},
    "auth_required": {"status": "failed", "error_code": "authentication_failed"},
}


def flap(story, cause, rounds, apart):
    for _ in range(rounds):
        story.laps(6, wake=TIMER, **BAD_ROUNDS[cause])
        story.wait(apart)
        story.laps(wake=TIMER)
        story.wait(apart)


def hourly(story, runs):
    for _ in range(runs):
        story.laps(wake=TIMER)
        story.wait("1h")


def incidents(story):
    return list({it.incident_id: it.cause for it in story.raised}.values())


@pytest.mark.parametrize("apart", ["10m", "2h", "11h"])
@pytest.mark.parametrize("cause", BAD_ROUNDS)
def test_a_job_that_fails_between_good_runs_is_not_raised_in_each_round(cause, apart):
    story = Story()
    flap(story, cause, 8, apart)
    assert (incidents(story), story.resolutions) == ([cause] * 2, ["recovered"])
    hourly(story, 24)
    assert story.resolutions == ["recovered"] * 2


@pytest.mark.parametrize("settle", ["0s", "30s"])
def test_an_incident_that_waits_for_a_relapse_hides_no_other_trouble(settle):
    story = Story(rules={"settle": settle})
    flap(story, "errored", 3, "2h")
    flap(story, "crash_loop", 1, "2h")
    assert incidents(story) == ["errored", "errored", "crash_loop"]
    assert story.resolutions == ["recovered"] * 3


def test_a_person_ends_the_wait_for_a_relapse_and_hears_of_the_next():
    story = Story()
    flap(story, "errored", 3, "2h")
    story.laps(wake={"source": "human"})
    flap(story, "errored", 1, "10m")
    assert story.resolutions == ["recovered", "human", "recovered"]


def test_trouble_that_comes_back_after_days_is_new_each_time():
    story = Story()
    for _ in range(3):
        flap(story, "errored", 1, "1h")
        hourly(story, 30)
    assert (incidents(story), story.resolutions) == (["errored"] * 3, ["recovered"] * 3)


def test_the_cause_is_not_gone_while_the_last_run_failed(story):
    story.fail()
    story.update(status="waiting")
    story.wait("5d")
    assert story.resolutions == []
    story.wait("30d")
    assert (story.resolutions, story.health()) == (["expired"], ("untracked", None))


@pytest.mark.parametrize("closed_for", ["5s", "3m"])
def test_a_loop_that_closes_its_issue_before_it_can_settle(closed_for):
    story = Story()
    for _ in range(30):
        story.laps(lasting="10s", wake={"recovery": True})
        story.update(status="closed", by="agent")
        story.wait(closed_for)
        story.update(status="open")
    assert len({raised.incident_id for raised in story.raised}) == 1


@pytest.mark.parametrize("minutes", [4, 14, 200])
@pytest.mark.parametrize(
    ("leaves", "returns"),
    [({"status": "closed"}, {"status": "open"}), ({"assignee": "none"}, {"assignee": "agent"})],
)
def test_a_loop_that_leaves_in_each_lap_is_one_incident_until_it_stays_away(
    minutes, leaves, returns
):
    story = Story()
    for lap in range(12):
        story.update(**returns)
        story.laps(lasting="2m", wake={"recovery": True})
        story.update(**leaves, by="agent")
        story.wait(f"{minutes * (2 + lap % 3) // 3}m")
    assert (len({it.incident_id for it in story.raised}), story.resolutions) == (1, [])
    story.wait(f"{4 * minutes}m")
    assert len(story.resolutions) == 1


def test_spend_past_a_users_limit_raises_the_backstop_whatever_the_progress():
    story = Story(rules={"over_budget": {"issue_usd": 50}})
    for _ in range(100):
        story.tell("run.usage", run_id="r", cost_usd=0.5)
        story.progress()
        story.wait("1m")
    assert story.alarms == [("A", "over_budget", "high", "notify")]
    story.wake(source="human", outcome="skipped")
    story.wait("58m")
    assert story.resolutions == []
    story.wait("2m")
    assert story.resolutions == ["recovered"]
    story.tell("run.usage", run_id="r", cost_usd=49)
    story.wait("1h")
    assert len(story.raised) == 1


def test_a_runaway_is_caught_whoever_asks_and_on_a_closed_issue():
    story = Story()
    story.update(status="closed")
    story.laps(31, wake={"source": "human"})
    story.wait("1m")
    assert story.alarms == [("A", "runaway", "high", "notify")]


def test_the_backstop_raises_the_incident_that_is_open(story):
    story.tell("run.usage", run_id="r", cost_usd=60)
    story.wait("1m")
    assert [(it.cause, it.severity) for it in story.raised[1:]] == [("over_budget", "high")]
    assert story.raised[0].incident_id == story.raised[1].incident_id


def test_a_backstops_notice_rises_to_a_hand_off():
    story = Story()
    story.tell("run.usage", run_id="r", cost_usd=60)
    story.wait("1m")
    story.laps(9, wake={"recovery": True})
    assert [alarm[2:] for alarm in story.alarms] == [("high", "notify"), ("high", "hand_off")]


def test_a_long_run_but_not_one_whose_end_was_lost():
    story = Story()
    run = story.start()
    story.start("B")
    story.update("B", status="closed")
    for _ in range(40):
        story.wait("20m")
        story.tell("run.heartbeat", run_id=run)
    assert story.alarms == [("A", "long_run", "medium", "notify")]


@pytest.mark.parametrize(
    ("limit", "agent"),
    [({"agent_usd": 30}, "bo"), ({"fleet_usd": 30}, None), ({"fleet_tokens": 3000}, None)],
)
def test_an_agents_and_a_fleets_limits(limit, agent):
    story = Story(rules={"over_budget": limit})
    for issue in "ABCD":
        story.tell("run.usage", issue, run_id="r", agent_id="bo", cost_usd=10, tokens=1000)
        story.wait("1m")
    (raised,) = story.raised
    assert (raised.scope, raised.cause, raised.agent_id) == ("fleet", "over_budget", agent)
    assert (raised.issue_ids, raised.evidence.cost_usd) == (["A", "B", "C"], 30)
    story.wait("1h")
    assert story.resolutions == ["recovered"]
