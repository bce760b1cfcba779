"""Which events and labels an export has. Reading them from Kafka is in test_server.py."""

from tests.web.records import ago, raised, resolved
from wakewatch.web import scenario
from wakewatch_schemas import Heartbeat, IssueUpdated
from wakewatch_schemas.control import FalseAlarm


def exported(fed, incident_id, *false_alarms):
    incidents = fed.board.picture.incidents
    incident, known = incidents.get(incident_id), incidents.all()
    said = {"time": ago(0), "by": "on-call", "reason": "A slow build.", "fleet": "default"}
    marks = {it: FalseAlarm(incident_id=it, **said) for it in false_alarms}
    extent = scenario.extent_of(incident, known, ago(0))
    return extent, scenario.label_for(incident, extent, known, marks)


def test_a_false_alarm_wants_no_incident_and_leaves_out_the_true_one_before_it(fed):
    fed.feed(
        raised("true", "A", time=ago(90)), resolved("true", "A", ago(60)), raised("false", "A")
    )
    extent, label = exported(fed, "false", "false")
    assert (extent.start, extent.until, label["stuck"]) == (ago(60), ago(0), {})
    assert label["story"].endswith("on-call called this a false alarm. A slow build.")
    early = {"id": "e", "time": ago(70), "issue_id": "A"}
    assert extent.holds(IssueUpdated(**early))
    assert not extent.holds(Heartbeat(**early, run_id="r"))
    assert not extent.holds(IssueUpdated(**early, fleet="another"))


def test_a_fleets_false_alarm_still_wants_the_true_incidents_among_its_events(fed):
    fed.feed(raised("outage"), raised("true", "A"), raised("elsewhere", "B", fleet="another"))
    _, label = exported(fed, "outage", "outage")
    assert (list(label["stuck"]), "outage" in label) == (["A"], False)
    assert exported(fed, "outage")[1]["outage"]["by"] == ago(30).isoformat()


def test_the_name_is_safe_as_a_file_and_in_a_header(fed):
    fed.feed(raised("i", '../"\r\nÄ: 7'))
    assert scenario.name_for(fed.board.picture.incidents.get("i")) == "7-crash-loop-i"
