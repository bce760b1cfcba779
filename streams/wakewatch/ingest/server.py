"""The HTTP routes. Success is answered only once Kafka has the events.

| answer | means |
|---|---|
| 200, 204 | all of it is in Kafka |
| 207, 422 | some, or all, of the events were rejected; the body says which and why |
| 400, 413, 415 | the request as a whole cannot be read |
| 503 | Kafka is down; send it again |
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, NamedTuple

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.types import ASGIApp

from wakewatch.ingest import metrics, otlp
from wakewatch.ingest.bodies import Refusal, agents_json, decompressed, media_type
from wakewatch.ingest.events import MAX_EVENTS, MISSPELT, read_events
from wakewatch.ingest.inbox import Inbox
from wakewatch.ingest.link import Link, Unavailable
from wakewatch.ingest.unread import note_unread
from wakewatch.serving.access import Guard
from wakewatch.serving.http import serving
from wakewatch.serving.probes import probe_app
from wakewatch.settings import Settings
from wakewatch.settings.ingest import IngestSettings
from wakewatch_schemas import ClockTick, Event, IssueCommand, Rejected
from wakewatch_schemas.decoding import explain
from wakewatch_schemas.guard import COMMANDS_PATH

RETRY_AFTER = "2"
_SMALL_BYTES = 256 * 1024

log = structlog.get_logger()

Mapped = Iterable[Event | Rejected]
_Mapper = Callable[[Any, float], Mapped]
Take = Callable[[str, str, str, bool], IssueCommand | None]
"""Gives the command that waits for a fleet's issue's run: an abort or, if wanted, a nudge."""


@dataclass(frozen=True)
class Hook:
    """A platform's own route. Success has no body, which an agent takes for a decision, unless
    a command waits.
    """

    path: str
    mapper: Callable[[object, Mapping[str, str], float], Mapped] | None
    """Given the parsed body, the headers and the time of arrival."""
    retried: bool
    """Whether the sender tries again after a 503. If not, its events are held in memory."""
    answer: Callable[[object, Mapping[str, str], float, Take], tuple[object, Mapped]] | None = None
    """Given the same and the inbox: the body that passes a command on, and the events of that."""


class _Posted(NamedTuple):
    """A request, with its body decompressed."""

    path: str
    body: bytes
    headers: Mapping[str, str]


class _Asking(BaseModel):
    fleet: str | None = None
    issue_id: str
    run_id: str | None = None
    running_for: float = Field(default=inf, ge=0)


@dataclass(frozen=True)
class Mappers:
    """What the platforms make of each kind of request, given it and its time of arrival."""

    traces: _Mapper
    logs: _Mapper
    hooks: Sequence[Hook]
    metrics: _Mapper = lambda *_: ()


async def run(settings: Settings, mappers: Mappers) -> None:
    """Serve until cancelled."""
    ingest = settings.ingest
    link = Link(settings.kafka, ingest.publish_timeout)
    inbox = Inbox(settings)
    async with serving(application(ingest, link, mappers, inbox), ingest.host, ingest.port):
        log.info("taking events over HTTP", url=f"http://{ingest.host}:{ingest.port}")
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(link.maintain())
            tasks.create_task(inbox.run())


def application(
    settings: IngestSettings, link: Link, mappers: Mappers, inbox: Inbox | None = None
) -> ASGIApp:
    """The routes, behind the access check."""
    inbox = inbox or Inbox(Settings())
    app = probe_app(ready=lambda: link.problem)
    route = partial(_route, app, settings.max_body_bytes, asyncio.Lock())
    route("/v1/events", partial(_events, link))
    route("/v1/traces", partial(_export, link, otlp.TRACES, mappers.traces), is_otlp=True)
    route("/v1/logs", partial(_export, link, otlp.LOGS, mappers.logs), is_otlp=True)
    route("/v1/metrics", partial(_metrics, link, mappers.metrics), is_otlp=True)
    route(COMMANDS_PATH, partial(_command, inbox, settings.fleet))
    for hook in mappers.hooks:
        route(hook.path, partial(_hook, link, inbox, hook))
    return Guard(
        app,
        host=settings.host,
        token=settings.token,
        setting="ingest.token",
        max_body_bytes=settings.max_body_bytes,
        changes_need_token=bool(settings.token),
    )


def _route(
    app: FastAPI,
    limit: int,
    large: asyncio.Lock,
    path: str,
    handler: Callable[[_Posted], Awaitable[Response]],
    is_otlp: bool = False,
) -> None:
    async def handle(sent: bytes, headers: Mapping[str, str]) -> Response:
        """Large requests take turns, so that their memory does not add up."""
        try:
            body = decompressed(sent, headers, min(limit, _SMALL_BYTES))
        except Refusal:
            body = None
        if body is not None and len(body) <= _SMALL_BYTES:
            return await handler(_Posted(path, body, headers))
        async with large:
            body = await asyncio.to_thread(decompressed, sent, headers, limit)
            return await handler(_Posted(path, body, headers))

    @app.post(path)
    async def endpoint(request: Request) -> Response:
        try:
            response = await handle(await request.body(), request.headers)
        except (Refusal, Unavailable) as error:
            refusal = error if isinstance(error, Refusal) else Refusal(503, str(error))
            response = (
                otlp.failure(refusal, media_type(request.headers))
                if is_otlp
                else JSONResponse({"detail": refusal.detail}, refusal.status)
            )
            if refusal.status == 503:
                response.headers["Retry-After"] = RETRY_AFTER
        metrics.REQUESTS.labels(path, response.status_code).inc()
        return response


async def _events(link: Link, posted: _Posted) -> Response:
    results = await asyncio.to_thread(read_events, posted.body, posted.headers, time.time())
    rejected = len(await _publish(link, posted.path, [*results, *MISSPELT.take()]))
    answer = {
        "accepted": len(results) - rejected,
        "rejected": rejected,
        "results": [
            {"status": "rejected", "cause": result.cause, "detail": result.detail}
            if isinstance(result, Rejected)
            else {"status": "accepted", "id": getattr(result, "id", None)}
            for result in results
        ],
    }
    return JSONResponse(answer, 200 if not rejected else 207 if answer["accepted"] else 422)


async def _export(link: Link, signal: otlp.Signal, mapper: _Mapper, posted: _Posted) -> Response:
    encoding = media_type(posted.headers)
    request = await asyncio.to_thread(otlp.decode, signal, posted.body, encoding)
    rejections = await _publish(link, posted.path, list(mapper(request, time.time())))
    return otlp.success(signal, rejections, encoding)


async def _metrics(link: Link, mapper: _Mapper, posted: _Posted) -> Response:
    """None is read, so none is refused: their exporter would log an error each minute."""
    with suppress(Refusal, Unavailable):
        return await _export(link, otlp.METRICS, mapper, posted)
    return otlp.success(otlp.METRICS, [], media_type(posted.headers))


async def _command(inbox: Inbox, fleet: str, posted: _Posted) -> Response:
    try:
        asked = _Asking.model_validate_json(posted.body)
    except ValidationError as error:
        raise Refusal(422, explain(error, skip=0).detail) from None
    since = time.time() - asked.running_for
    command = inbox.take(asked.fleet or fleet, asked.issue_id, asked.run_id, since=since)
    return JSONResponse(command.model_dump(mode="json")) if command else Response(status_code=204)


async def _hook(link: Link, inbox: Inbox, hook: Hook, posted: _Posted) -> Response:
    path, body, headers = posted
    parsed = (
        await asyncio.to_thread(agents_json, body)
        if len(body) > _SMALL_BYTES
        else agents_json(body)
    )
    if isinstance(parsed, list) and len(parsed) > MAX_EVENTS:
        raise Refusal(413, f"over the limit of {MAX_EVENTS:,} items a request")
    asked = parsed, _as_utf8(headers), time.time()
    results = list(hook.mapper(*asked)) if hook.mapper else []
    answer, more = hook.answer(*asked, inbox.take) if hook.answer else (None, ())
    results += more
    try:
        rejections = await _publish(link, path, results) if results or hook.retried else []
    except Unavailable:
        if not hook.retried:
            link.hold([it for it in results if not isinstance(it, Rejected)])
        if answer:
            return JSONResponse(answer)
        raise
    if rejections:
        log.warning("a hook's input was rejected", route=path, why=str(rejections[0]))
        raise Refusal(422, str(rejections[0]))
    return JSONResponse(answer) if answer else Response(status_code=204)


def _as_utf8(headers: Mapping[str, str]) -> dict[str, str]:
    """Headers arrive as Latin-1, which some clients mean and others do not."""
    decoded = dict(headers)
    for name, value in headers.items():
        with suppress(UnicodeError):
            decoded[name] = value.encode("latin-1").decode()
    return decoded


async def _publish(
    link: Link, path: str, results: Sequence[Event | ClockTick | Rejected]
) -> list[Rejected]:
    """Publish the events among the results, and give the rest."""
    events = [result for result in results if not isinstance(result, Rejected)]
    rejections = [result for result in results if isinstance(result, Rejected)]
    note_unread(path, events)
    if events or not rejections:
        await link.publish(events)
    metrics.EVENTS.labels(path).inc(len(events))
    for rejection in rejections:
        metrics.REJECTED.labels(path, rejection.cause).inc()
    return rejections
