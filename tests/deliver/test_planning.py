"""Stories of what is delivered when, with no broker and no sleep."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.deliver.doubles import Recorder
from tests.deliver.outputs import (
    START,
    acknowledgement,
    digest,
    false_alarm,
    kill_switch,
    raised,
    requeue,
    resolved,
    silence,
    throttle,
)
from wakewatch.deliver import outcomes
from wakewatch.deliver.planning import Note, Planner, Send, Wait
from wakewatch.deliver.records import heard, key_of, read_case
from wakewatch.deliver.undelivered import undelivered_in
from wakewatch.destination import DeliveryError, NeedsPerson, Refused, TryAgain
from wakewatch.kafka.control import Controls
from wakewatch.settings.base import DAY, HOUR, MINUTE
from wakewatch.settings.deliver import DeliverSettings


class Story:
    """Every case is stored and read back at every step, as if the process restarted each time."""

    def __init__(self, *destinations, **settings):
        self.settings = DeliverSettings(**settings)
        self.destinations = destinations
        self.stored, self.said, self.attempts, self.now = {}, {}, [], START

    def case(self, key="incident/i1"):
        return read_case(key, self.stored.get(key))

    def store(self, key, case):
        self.stored[key] = case.model_dump_json().encode()

    def publish(self, *outputs):
        for output in outputs:
            self.store(key_of(output), heard(self.case(key_of(output)), output, self.now))
        self.wait(0)

    def say(self, statement):
        self.said[statement.key] = statement
        self.wait(0)

    def wait(self, seconds):
        end = self.now + seconds
        while True:
            before = dict(self.stored)
            due = [self._step(it, key) for it in self.destinations for key in self.stored]
            if self.stored == before:
                if min(due, default=end + 1) > end:
                    break
                self.now = min(due)
        self.now = end

    def _step(self, destination, key):
        case, name, now = self.case(key), destination.name, self.now
        controls = Controls.of(self.said.values())
        match Planner(destination, self.settings).next_step(case, controls, now):
            case Wait(until):
                assert until > now
                return until
            case Note(notice, status, detail):
                case = outcomes.noted(case, name, notice, status, detail, now)
            case Send(notice):
                self.attempts.append(now - START)
                try:
                    detail = destination.accept(notice)
                    case = outcomes.offering(case, name, notice)
                    case = outcomes.delivered(case, name, notice, detail, now)
                except DeliveryError as error:
                    if getattr(error, "unsure", False):
                        case = outcomes.offering(case, name, notice)
                    case = outcomes.failed(case, name, notice, error, self.settings, now)
        assert case != self.case(key), "a step that changes nothing would be taken for ever"
        self.store(key, case)
        return now


@pytest.fixture
def ops():
    return Recorder()


@pytest.fixture
def story(ops):
    return Story(ops)


def test_a_raise_a_rise_and_a_resolve_are_each_delivered_once(story, ops):
    for output in [raised(), raised(at=30, severity="high"), resolved()]:
        story.publish(output)
        story.publish(raised(), output)
    assert ops.got == ["i1-medium", "i1-high", "i1-resolved"]
    assert [it.id for it in ops.notices[-1].earlier] == ["i1-medium", "i1-high"]
    assert [it.status for it in story.case().history] == ["delivered"] * 3


def test_a_backlog_brings_only_what_still_holds(story, ops):
    story.publish(raised("over"), raised(), raised(at=9, severity="high"), resolved("over"))
    assert ops.got == ["i1-high"]
    assert story.case("incident/over").delivery("ops").status == "skipped"


def test_an_incident_raised_again_after_its_end_is_not_lost(story, ops):
    for output in [raised(), resolved(), raised(at=90, id="again"), resolved()]:
        story.publish(output)
    assert ops.got == ["i1-medium", "i1-resolved", "again"]


def test_ending_a_dry_run_delivers_open_incidents_and_no_command(story, ops):
    ops.dry_run = True
    story.publish(raised(), raised("over"), requeue())
    story.publish(resolved("over"))
    assert ops.got == []
    assert [it.status for it in story.case("incident/over").history] == ["dry_run"] * 2
    ops.dry_run = False
    story.wait(1)
    assert ops.got == ["i1-medium"]


def test_an_incident_still_open_when_its_silence_ends_is_then_delivered(story, ops):
    story.say(silence(HOUR, agent_id="builder"))
    story.publish(raised(), raised("over"), raised("other", agent_name="tester"))
    story.publish(resolved("over"))
    story.wait(HOUR - 1)
    assert ops.got == ["other-medium"]
    assert story.case().delivery("ops").detail == "silenced by ops until 2025-03-02 10:00 UTC"
    story.wait(1)
    assert ops.got == ["other-medium", "i1-medium"]


def test_a_silence_holds_a_rise_and_a_reminder_but_never_a_resolve(story, ops):
    story.publish(raised(), raised("i2", severity="high"))
    story.say(silence(DAY, cause="crash_loop"))
    story.publish(raised(at=5, severity="high"))
    story.wait(5 * HOUR)
    story.publish(resolved())
    assert ops.got == ["i1-medium", "i2-high", "i1-resolved"]


def test_a_false_alarm_holds_what_it_was_about_and_not_a_later_rise(story, ops):
    story.say(false_alarm(at=10))
    story.publish(raised())
    story.publish(raised(at=20, severity="high"))
    assert ops.got == ["i1-high"]
    story.wait(4 * HOUR + 1)
    assert ops.got[1:] == ["i1-high-reminder-1"]


def test_a_high_incident_comes_again_every_four_hours_until_acknowledged(story, ops):
    story.publish(raised(severity="high"), raised("mild"))
    story.wait(4 * HOUR - 1)
    assert ops.got == ["i1-high", "mild-medium"]
    story.wait(4 * HOUR + 1)
    story.say(acknowledgement())
    story.wait(DAY)
    assert ops.got[2:] == ["i1-high-reminder-1", "i1-high-reminder-2"]


def test_reminders_can_be_switched_off():
    quiet, usual = Recorder("quiet", reminds=False), Recorder()
    for story in [Story(quiet), Story(usual, remind_after=0)]:
        story.publish(raised(severity="high"))
        story.wait(DAY)
    assert quiet.got == usual.got == ["i1-high"]


def test_retries_back_off_and_the_notice_is_then_kept_until_resent(ops):
    story, ops.error = Story(ops, give_up_after=HOUR), TryAgain("503")
    story.publish(raised())
    story.wait(DAY)
    gaps = [later - earlier for earlier, later in pairwise(story.attempts)]
    assert 1.5 <= gaps[0] <= 2 and gaps[3] == pytest.approx(8 * gaps[0]) and max(gaps) <= 300
    assert HOUR <= story.attempts[-1] <= HOUR + 300
    assert [it.status for it in story.case().history] == ["retrying", "failed"]
    ops.error = None
    story.store("incident/i1", outcomes.resent(story.case(), "ops", story.now))
    story.wait(0)
    assert ops.got == ["i1-medium"]


def test_retry_after_is_honoured_and_a_refusal_is_not_retried(story, ops):
    ops.error = TryAgain("429", after=20 * MINUTE)
    story.publish(raised())
    ops.error = Refused("410")
    story.wait(DAY)
    assert story.attempts == [0, 20 * MINUTE]
    assert story.case().delivery("ops").status == "failed"


@pytest.mark.parametrize(("unsure", "expected"), [(False, []), (True, ["i1-resolved"])])
def test_a_resolve_follows_only_a_raise_that_may_have_arrived(story, ops, unsure, expected):
    ops.error = TryAgain("trouble", unsure=unsure)
    story.publish(raised())
    ops.error = None
    story.publish(resolved())
    story.wait(HOUR)
    assert ops.got == expected


def test_a_hand_off_that_will_not_stick_pages_the_others():
    platform, pager = Recorder("platform", error=NeedsPerson("It took it back")), Recorder("pager")
    story = Story(platform, pager, routes=[{"to": "pager", "severity": "high"}])
    story.publish(raised())
    story.wait(HOUR)
    [alarm] = [notice.output for notice in pager.notices]
    assert (alarm.severity, alarm.reason) == ("high", "It took it back. The last 5 runs failed.")
    assert len(story.attempts) == 2


@pytest.mark.parametrize(
    ("route", "matches"),
    [
        ({"fleet": "ACME"}, True),
        ({"fleet": ["other", "ac*"], "cause": "crash_loop"}, True),
        ({"agent": "builder"}, True),
        ({"agent": "a-1", "severity": "Medium"}, True),
        ({"agent": "[ab]uilder"}, False),
        ({"fleet": "acme", "severity": "high"}, False),
        ({"cause": "churn"}, False),
    ],
)
def test_routes(route, matches):
    routed, everything = Recorder("routed"), Recorder("everything")
    Story(routed, everything, routes=[{"to": "routed", **route}]).publish(raised())
    assert (bool(routed.got), bool(everything.got)) == (matches, True)


def test_whoever_was_told_hears_the_rest_and_commands_go_by_fleet_alone(ops):
    story = Story(ops, routes=[{"to": "ops", "fleet": "acme", "cause": "crash_loop"}])
    story.publish(raised(), requeue(), requeue("elsewhere", fleet="other"))
    story.publish(raised(at=5, severity="high", cause="over_budget"))
    assert ops.got == ["i1-medium", "c1", "i1-high"]


def test_a_failure_ends_with_its_route_and_is_delivered_if_the_route_returns(story, ops):
    ops.error = Refused("no")
    story.publish(raised())
    story.settings = DeliverSettings(routes=[{"to": "ops", "fleet": "other"}])
    story.wait(0)
    assert story.case().delivery("ops").status == "skipped"
    story.settings, ops.error = DeliverSettings(), None
    story.wait(0)
    assert ops.got == ["i1-medium"]


def test_a_dry_run_command_is_relayed_and_never_carried_out():
    platform, webhook = Recorder("platform"), Recorder("webhook", relays=True)
    Story(platform, webhook).publish(requeue(dry_run=True))
    assert (platform.got, webhook.got) == ([], ["c1"])


def test_the_kill_switch_stops_commands_for_good_and_no_escalation(story, ops):
    ops.error = TryAgain("503")
    story.publish(requeue("retrying"))
    ops.error = None
    story.say(kill_switch(True))
    story.publish(requeue("meanwhile", at=1), raised())
    story.say(kill_switch(False, at=10))
    story.publish(requeue("read-late", at=5), requeue("afterwards", at=11))
    story.wait(HOUR)
    assert ops.got == ["i1-medium", "afterwards"]


def test_a_stale_command_is_skipped_and_one_that_ran_out_of_time_is_kept(story, ops):
    ops.error = TryAgain("503")
    story.publish(requeue("stale", at=-16 * MINUTE), requeue())
    story.wait(HOUR)
    assert story.case("command/stale").delivery("ops").detail == "stale: issued 16 min ago"
    assert story.case("command/c1").delivery("ops").status == "failed"
    ops.error = None
    story.store("command/c1", outcomes.resent(story.case("command/c1"), "ops", story.now))
    story.wait(0)
    assert ops.got == ["c1"]


def test_a_retried_throttle_never_lands_after_a_newer_one(story, ops):
    ops.error = TryAgain("503")
    story.publish(throttle("old"))
    ops.error = None
    story.store("command/old", story.case("command/old").but(superseded=True))
    story.publish(throttle("new", at=1))
    story.wait(MINUTE)
    assert ops.got == ["new"]


def test_a_destination_that_forgets_is_reminded_while_open_and_briefly_after():
    pager = Recorder(repeat_every=60, forgets=True)
    story = Story(pager)
    planner, hushed = Planner(pager, story.settings), Controls.of([silence(2 * DAY, fleet="acme")])
    story.publish(raised())
    assert planner.repeat(story.case(), hushed, START + DAY).id == "i1-medium"
    story.publish(resolved())
    assert planner.repeat(story.case(), hushed, START + 4 * MINUTE).id == "i1-resolved"
    assert planner.repeat(story.case(), hushed, START + 6 * MINUTE) is None


def test_a_silence_suspends_the_repeats_of_a_destination_that_acts():
    platform = Recorder(repeat_every=60)
    story = Story(platform)
    planner, hushed = Planner(platform, story.settings), Controls.of([silence(HOUR, fleet="acme")])
    story.publish(raised())
    assert planner.repeat(story.case(), hushed, START + HOUR - 1) is None
    assert planner.repeat(story.case(), hushed, START + HOUR).id == "i1-medium"


def test_a_case_fits_in_a_record_whatever_its_outputs_hold(story):
    issues = [f"{number:0512}" for number in range(1000)]
    for number in range(20):
        story.publish(raised(id=f"r{number}", at=number, issue_ids=issues, last_error="x" * 10**5))
    assert len(story.stored["incident/i1"]) < 1_000_000


@given(st.lists(st.sampled_from(["next", "again", "down", "unsure", "up", "silence", "wait"])))
def test_whatever_happens_nothing_is_said_twice_and_nobody_is_left_misinformed(happenings):
    ops = Recorder(reminds=False)
    story, published = Story(ops, give_up_after=365 * DAY), []
    life = [raised(), raised(at=30, severity="high"), resolved()]
    for happening in happenings:
        if happening == "next" and life:
            published.append(life.pop(0))
            story.publish(published[-1])
        elif happening == "again":
            story.publish(*published)
        elif happening == "silence":
            story.say(silence(story.now - START + 100, fleet="acme"))
        elif happening == "wait":
            story.wait(70)
        elif happening in ("down", "unsure", "up"):
            ops.error = None if happening == "up" else TryAgain("x", unsure=happening == "unsure")
    ops.error = None
    story.wait(HOUR)
    ids = [output.id for output in published]
    assert ops.got == [it for it in ids if it in ops.got]
    assert ops.got[-1:] == ids[-1:] or not (life or ops.got)


def test_whoever_was_told_hears_of_a_false_alarm_once_and_of_its_being_taken_back(story, ops):
    story.publish(raised())
    story.say(said := false_alarm(at=10))
    story.say(false_alarm(at=20).after(said))
    del story.said[said.key]
    story.wait(DAY)
    story.publish(resolved())
    kinds = [it.output.type.removeprefix("escalation.") for it in ops.notices]
    assert kinds == ["raised", "dismissed", "raised", "resolved"]
    assert len(set(ops.got)) == 4


@pytest.mark.parametrize(
    "said", [acknowledgement(), false_alarm(at=0), silence(HOUR, agent_id="builder")]
)
def test_a_persons_word_stops_an_abort_that_is_on_the_topic_and_no_requeue(story, ops, said):
    about = {"incident_ids": ["i1"], "agent_name": "builder"}
    story.say(said)
    story.publish(requeue("abort").model_copy(update=about | {"type": "command.abort"}))
    story.publish(requeue("requeue").model_copy(update=about))
    assert ops.got == ["requeue"]
    assert story.case("command/abort").delivery("ops").detail.startswith("left alone: ops has")


def test_a_digest_that_failed_is_listed_and_can_be_sent_again(ops):
    story = Story(ops, slack={"ops": {"url": "http://127.0.0.1:1"}}, digest={"to": "ops"})
    ops.error, key = Refused("too long"), key_of(digest())
    story.publish(digest())
    (missing,) = undelivered_in({key: story.case(key)}, ["ops"])
    assert (missing.type, missing.error) == ("report.digest", "too long")

    ops.error = None
    story.store(key, outcomes.resent(story.case(key), "ops", story.now))
    story.wait(0)
    assert ops.got == ["d1"]
    assert undelivered_in({key: story.case(key)}, ["ops"]) == []
