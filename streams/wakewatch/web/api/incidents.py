"""Routes for incidents: list, acknowledge, call a false alarm, export."""

import asyncio
from datetime import UTC, datetime
from typing import Annotated, Literal

from aiokafka.errors import KafkaError
from fastapi import APIRouter, HTTPException, Query, Response

from wakewatch.kafka.clients import KafkaUnreachable
from wakewatch.web import scenario
from wakewatch.web.api.issues import Fleet
from wakewatch.web.api.paging import Answer, Page, Paging, TheBoard, stamp
from wakewatch.web.api.signature import Signature
from wakewatch.web.api.views import IncidentView, identifier_of, incident_view
from wakewatch.web.board import Board, Unavailable
from wakewatch.web.incidents import Incident
from wakewatch.web.issues import PROBLEM_STATES
from wakewatch_schemas.control import Acknowledgement, FalseAlarm
from wakewatch_schemas.outputs import Scope

router = APIRouter(prefix="/incidents", tags=["incidents"])

EXPORT_SECONDS = 120


class IncidentAnswer(Answer):
    """One incident."""

    incident: IncidentView
    identifiers: dict[str, str]
    """Of the issues that it lists, by their ids."""


@router.get("")
async def list_incidents(
    board: TheBoard,
    paging: Paging,
    status: Literal["open", "resolved", "all"] = "open",
    scope: Scope | None = None,
    fleet: Fleet = None,
    unlisted: Annotated[
        bool, Query(description="Only those that no zombie or stalled issue stands for.")
    ] = False,
) -> Page[IncidentView]:
    """Incidents. Open ones come first: the fleet's, then `high`, then the newest."""
    known, rows = board.picture.incidents, board.picture.issues.rows
    chosen = {"open": known.open.values(), "resolved": known.over.values(), "all": known.all()}
    ranked = {}
    for incident in chosen[status]:
        raised = incident.latest
        row = rows.get((raised.fleet, raised.issue_id or ""))
        if scope not in (None, raised.scope) or (fleet or raised.fleet) != raised.fleet:
            continue
        if unlisted and row and row.state in PROBLEM_STATES:
            continue
        urgency = (raised.scope == "issue") * 2 + (raised.severity == "medium")
        group = urgency if raised.incident_id in known.open else 4
        ranked[group, -incident.opened.timestamp(), raised.incident_id] = incident
    return paging.of(ranked, tuple[int, float, str], lambda it: incident_view(board, it))


@router.get("/{incident_id}")
async def get_incident(board: TheBoard, incident_id: str) -> IncidentAnswer:
    """One incident, open or not."""
    view = incident_view(board, _find(board, incident_id))
    names = {it: name for it in view.issue_ids if (name := identifier_of(board, view.fleet, it))}
    return IncidentAnswer(**stamp(board), incident=view, identifiers=names)


@router.post("/{incident_id}/acknowledgement")
async def acknowledge(board: TheBoard, incident_id: str, signed: Signature) -> IncidentView:
    """Say that a person has seen the incident, which stops its reminders."""
    incident = _find(board, incident_id)
    async with board.writing() as control:
        await control.say(Acknowledgement(**signed.dated(board), incident_id=incident_id))
    return incident_view(board, incident)


@router.delete("/{incident_id}/acknowledgement", status_code=204)
async def withdraw_acknowledgement(board: TheBoard, incident_id: str) -> None:
    """Take an acknowledgement back."""
    _find(board, incident_id)
    async with board.writing() as control:
        if said := control.controls.acknowledgements.get(incident_id):
            await control.withdraw(said)


@router.post("/{incident_id}/false-alarm")
async def mark_false_alarm(board: TheBoard, incident_id: str, signed: Signature) -> IncidentView:
    """Say that the incident should not have been raised, which stops its reminders too."""
    incident = _find(board, incident_id)
    about = incident.latest.model_dump(include={"incident_id", "fleet", "issue_id"})
    async with board.writing() as control:
        await control.say(FalseAlarm(**signed.dated(board), **about))
    return incident_view(board, incident)


@router.delete("/{incident_id}/false-alarm", status_code=204)
async def withdraw_false_alarm(board: TheBoard, incident_id: str) -> None:
    """Say that the incident was real after all."""
    _find(board, incident_id)
    async with board.writing() as control:
        if said := control.controls.false_alarms.get(incident_id):
            await control.withdraw(said)


@router.get(
    "/{incident_id}/scenario",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
async def export_scenario(board: TheBoard, incident_id: str) -> Response:
    """The incident's events (NAME.jsonl) and what is wanted of them (NAME.json), zipped."""
    incident, known = _find(board, incident_id), board.picture.incidents.all()
    false_alarms = board.picture.controls.false_alarms
    extent = scenario.extent_of(incident, known, datetime.fromtimestamp(board.now, UTC))
    label = scenario.label_for(incident, extent, known, false_alarms)
    try:
        async with asyncio.timeout(EXPORT_SECONDS):
            events = await scenario.read_events(board.settings.kafka, extent)
    except scenario.NoScenario as error:
        raise HTTPException(409, str(error)) from None
    except (KafkaError, KafkaUnreachable, TimeoutError) as error:
        why = str(error) or f"it took over {EXPORT_SECONDS} s"
        raise Unavailable(f"cannot read the input topics: {why}") from None
    name = scenario.name_for(incident)
    return Response(
        await asyncio.to_thread(scenario.archive, name, label, events),
        media_type="application/zip",
        headers={"Content-Disposition": f'attachment; filename="{name}.zip"'},
    )


def _find(board: Board, incident_id: str) -> Incident:
    if incident := board.picture.incidents.get(incident_id):
        return incident
    doubt = board.freshness.message or ""
    raise HTTPException(404, f"no incident {incident_id!r} is known. {doubt}".strip())
