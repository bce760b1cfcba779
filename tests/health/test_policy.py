import pytest

from wakewatch.testing import Story

RECOVERY = {"recovery": True}


def test_a_healthy_issue_is_only_ever_idle_or_working():
    story = Story()
    for _ in range(20):
        story.laps(wake=RECOVERY)
        story.wait("5s")
        story.progress()
    story.update(status="closed")
    story.wait("1d")
    assert set(story.states) == {"idle", "working", "untracked"}
    assert not story.raised


def test_a_recovery_loop_is_raised_once_and_again_when_high():
    story = Story()
    story.update(title="Mend it", identifier="ACM-1", url="https://example.test/1", agent_name="Bo")
    story.laps(9, wake=RECOVERY)
    first, second = story.raised
    assert (story.minute(first), first.severity, first.cause) == (4.5, "medium", "recovery_loop")
    assert (story.minute(second), second.severity) == (5.5, "high")
    assert first.incident_id == second.incident_id
    assert first.id != second.id
    assert (first.title, first.identifier, first.agent_name) == ("Mend it", "ACM-1", "Bo")
    assert (first.evidence.recovery_wakes, first.evidence.runs) == (5, 4)


def test_a_live_run_may_yet_succeed():
    story = Story()
    story.fail(wake=RECOVERY)
    story.wake(recovery=True)
    run = story.start()
    story.wait("20m")
    story.progress()
    story.finish(run)
    story.wait("1d")
    assert not story.raised


@pytest.mark.parametrize(
    ("wake", "escalates"),
    [
        ({"reason": "finish_successful_run_handoff"}, True),
        ({"reason": "Issue_Continuation_Needed", "outcome": "skipped"}, True),
        ({"reason": "issue_continuation_needed", "recovery": False}, False),
        ({"reason": "anything", "recovery": True}, True),
        ({"recovery": True, "source": "human"}, False),
    ],
)
def test_what_makes_a_recovery_wake(wake, escalates):
    story = Story()
    story.wake(**wake)
    story.wake(**wake)
    story.wait("5m")
    assert bool(story.raised) == escalates


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ({"code": "boom", "error": "line 4290 of the catalog in use"}, "crash_loop"),
        ({"code": "provider_quota"}, "rate_limited"),
        ({"code": "adapter_failed", "error": "HTTP 429 Too Many Requests"}, "rate_limited"),
        ({"code": "claude_auth_required"}, "auth_required"),
        ({"code": "adapter_failed", "error": "Invalid API key"}, "auth_required"),
    ],
)
def test_a_crash_loop_is_named_by_its_error(ending, cause):
    story = Story()
    story.fail(5, wake={"source": "timer"}, lasting="3m", **ending)
    story.wait("1m")
    assert story.alarms == [("A", cause, "medium", "hand_off")]
    assert story.raised[0].last_error.startswith(ending["code"])
    story.fail(5, wake={"source": "timer"}, **ending)
    story.wait("1m")
    assert story.raised[1].severity == "high"


def test_a_success_breaks_a_streak_and_time_does_not():
    story = Story(rules={"dropped": {"enabled": False}})
    story.fail(4, wake={"source": "timer"})
    story.laps(wake={"source": "timer"})
    for _ in range(5):
        assert not story.raised
        story.fail(wake={"source": "timer"})
        story.wait("3d")
    assert story.causes == [("A", "crash_loop")]


def test_churn_counts_only_runs_that_nobody_asked_for():
    story = Story()
    for _ in range(20):
        story.laps(wake={"source": "timer"})
        story.wait("4m")
    story.laps(5, wake={"source": "agent"}, lasting="5m")
    story.wait("1m")
    assert not story.raised
    story.laps(wake={"source": "agent"})
    story.wait("1m")
    assert story.causes == [("A", "churn")]


def test_the_end_of_a_declared_wait_asks_for_a_run():
    story = Story()
    for _ in range(12):
        story.laps()
        story.update(status="waiting", waiting_until=story.later("20m"), by="agent")
        story.wait("20m")
    assert not story.raised


def test_a_rule_that_lacks_its_signal_only_labels():
    story = Story(fleets={"default": {"sends_progress": False, "sends_heartbeats": False}})
    story.laps(8)
    story.start("B")
    story.wait("5h")
    assert story.health("A") == ("zombie", "churn")
    assert story.health("B") == ("stalled", "silent_run")
    assert not story.raised


def test_a_silent_run_is_labelled_and_then_escalated():
    story = Story()
    run = story.start()
    story.wait("10m")
    story.tell("run.heartbeat", run_id=run)
    story.wait("3h")
    assert story.minute(story.of("health")[-1]) == 40.5
    (raised,) = story.raised
    assert (story.minute(raised), raised.cause, raised.run_id) == (130.5, "silent_run", run)


def test_a_run_whose_end_was_lost_is_overtaken():
    story = Story()
    story.start()
    story.wait("1m")
    story.laps()
    story.wait("2d")
    assert story.health() == ("idle", None)
    assert not story.raised


def test_a_run_that_is_paused_for_its_user_is_not_hung_until_it_resumes():
    story = Story()
    run = story.start()
    story.update(status="waiting")
    story.wait("20h")
    assert (story.health(), story.raised) == (("idle", None), [])
    story.tell("run.heartbeat", run_id=run)
    story.wait("3h")
    assert story.causes == [("A", "silent_run")]


def test_a_wait_that_a_run_declares_is_honoured_until_its_end():
    story = Story()
    story.start()
    story.start("B")
    story.update(status="waiting", waiting_until=story.later("6h"), by="agent")
    story.update("B", status="waiting", by="agent")
    story.wait("7h")
    assert not story.raised
    story.wait("2h")
    assert story.causes == [("A", "silent_run")]


def test_a_tool_loop_is_escalated_and_progress_ends_it():
    story = Story()
    run = story.start()
    for _ in range(100):
        story.tell("run.tool_call", run_id=run, tool="bash", input_hash="a", output_hash="b")
        story.wait("3s")
    assert story.causes == [("A", "tool_loop")]
    story.progress()
    story.wait("1m")
    assert (story.health(), story.resolutions) == (("working", None), ["progress"])


@pytest.mark.parametrize(
    "expectation",
    [
        lambda story: story.wake(),
        lambda story: story.tell("run.queued", run_id="r"),
        lambda story: (story.update(status="waiting"), story.update(status="open")),
    ],
)
def test_a_run_that_never_starts(expectation):
    story = Story()
    expectation(story)
    story.wait("31m")
    assert story.health() == ("stalled", "never_started")
    story.wait("2h")
    assert [(story.minute(it), it.cause) for it in story.raised] == [(120.5, "never_started")]


@pytest.mark.parametrize("outcome", ["skipped", "coalesced"])
def test_only_an_accepted_wake_expects_a_run(outcome):
    story = Story()
    story.wake(outcome=outcome)
    story.wait("1d")
    assert story.states == ["idle"]


def test_a_wake_stamped_just_after_its_run_expects_no_other():
    story = Story()
    run = story.start()
    story.wait("2s")
    story.wake()
    story.finish(run)
    story.wait("1d")
    assert not story.raised


def test_stranded():
    story = Story()
    story.laps()
    story.update(status="stranded")
    story.wait("10m")
    assert [(story.minute(it), it.cause) for it in story.raised] == [(6.5, "stranded")]


@pytest.mark.parametrize("restated", [{}, {"status": "stranded"}])
def test_a_person_who_touches_a_stranded_issue_is_given_time(restated):
    story = Story()
    story.update(status="stranded")
    story.wait("10m")
    story.update(by="human", **restated)
    story.wait("3h")
    assert [story.minute(it) for it in story.raised] == [5.5, 130.5]


def test_dropped_unless_a_wait_is_declared():
    story = Story()
    story.fail(issues="AB", error="{braces} stay text")
    story.update("B", status="waiting")
    story.wait("3h")
    assert story.causes == [("A", "dropped")]
    assert "{braces} stay text" in story.raised[0].reason


def test_the_rules_that_only_label():
    story = Story()
    story.laps(wake=RECOVERY)
    story.laps(3, "B")
    story.update("C", status="waiting")
    story.wait("1h")
    assert story.health("A") == ("zombie", "recovery_wake")
    assert story.health("B") == ("stalled", "no_progress")
    story.wait("3d")
    assert [story.health(issue) for issue in "AB"] == [("idle", None)] * 2
    assert story.health("C") == ("stalled", "long_wait")
    assert not story.raised


def test_an_agents_rules_win_over_its_fleets():
    story = Story(
        fleets={"default": {"crash_loop": {"runs": 2, "high_runs": 3}}},
        agents={"agent-B": {"crash_loop": {"runs": 3}}, "agent-c": {"crash_loop": {"enabled": 0}}},
        rules={"outage": {"enabled": False}, "hand_off_after": 0},
    )
    story.fail(2, "ABC")
    story.wait("1m")
    story.fail(1, "BC")
    story.wait("1m")
    assert [alarm[:3] for alarm in story.alarms] == [
        ("A", "crash_loop", "medium"),
        ("B", "crash_loop", "high"),
    ]


def test_the_same_issue_id_in_two_fleets_is_two_issues():
    story = Story()
    story.wake(recovery=True, fleet="one")
    story.wake(recovery=True, fleet="two")
    story.wait("5m")
    assert not story.raised


def test_progress_that_lands_just_after_a_run_does_not_undo_its_end():
    story = Story()
    story.fail(1, "AB")
    story.update("B", status="stranded")
    story.wait("3s")
    story.progress("A")
    story.progress("B")
    story.wait("3h")
    assert story.causes == [("B", "stranded"), ("A", "dropped")]


def test_a_wake_stamped_just_before_its_assignment_expects_a_run():
    story = Story()
    story.update(assignee="none")
    story.wake()
    story.update(assignee="agent")
    story.wait("3h")
    assert story.causes == [("A", "never_started")]
