"""GenAI spans, made and encoded by the OpenTelemetry SDK, and what the rules make of them."""

import json
from contextlib import contextmanager

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tests.support.sources import escalated, judged, of_type
from wakewatch.platforms.otel.genai import GenAiSpans
from wakewatch.platforms.otel.records import spans
from wakewatch.settings.ingest import IngestSettings
from wakewatch_schemas import HealthChanged, Progress, RunFinished, ToolCall, Usage, Wakeup

CHAT = {"gen_ai.conversation.id": "chat-1"}
UNATTENDED = {"wakewatch.unattended": True}


class App:
    def __init__(self, resource=None):
        self.exporter, self.now = InMemorySpanExporter(), 1_780_000_000
        provider = TracerProvider(resource=Resource(resource or {}), shutdown_on_exit=False)
        provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.tracer = provider.get_tracer("app")

    @contextmanager
    def span(self, operation, attributes=None, error=None, ends=True, context=None):
        attributes = (attributes or {}) | (
            {"gen_ai.operation.name": operation} if operation else {}
        )
        options = {"attributes": attributes, "start_time": self.now * 10**9, "end_on_exit": False}
        with self.tracer.start_as_current_span(operation or "GET", context, **options) as span:
            self.now += 2
            yield
        self.now += 2
        if error:
            span.set_status(StatusCode.ERROR, error)
        if ends:
            span.end(self.now * 10**9)

    def step(self, operation, attributes=None, error=None):
        with self.span(operation, attributes, error):
            pass

    def tool(self, name="search", error=None, **shown):
        content = {f"gen_ai.tool.call.{key}": value for key, value in shown.items()}
        self.step("execute_tool", {"gen_ai.tool.name": name} | content, error)

    def events(self, batch=512, attempts=1, **settings):
        """What the last attempt at each request yields."""
        mapper, done = GenAiSpans(IngestSettings(**settings)), self.exporter.get_finished_spans()
        requests = [encode_spans(done[at : at + batch]) for at in range(0, len(done), batch)]
        tries = [
            [list(mapper.events(spans(it), self.now)) for _ in range(attempts)] for it in requests
        ]
        return [event for answers in tries for event in answers[-1]]


@pytest.fixture(params=[1, 512], ids=["one span a request", "batched"])
def batch(request):
    return request.param


def test_a_trace_is_one_run_of_its_conversation(batch):
    app = App({"service.name": "helpdesk"})
    answer = json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": "Done."}]}])
    tokens = {"gen_ai.usage.input_tokens": 90, "gen_ai.usage.completion_tokens": 10}
    with app.span(None), app.span("invoke_agent", tokens | {"gen_ai.output.messages": answer}):
        app.step("chat", CHAT | tokens)
        app.tool("write_file", arguments='{"path": "secret.txt"}', result="wrote secret.txt")
    events = app.events(batch)

    assert {(it.issue_id, it.agent_id) for it in events} == {("chat-1", "helpdesk")}
    assert sum(it.tokens for it in of_type(Usage, events)) == 100
    assert [it.kind for it in of_type(Progress, events)] == ["edit"]
    [finish] = of_type(RunFinished, events)
    assert (finish.status, finish.messages[0].text) == ("succeeded", "Done.")
    assert b"secret" not in b"".join(event.to_json() for event in events)
    assert escalated(events) == []


@pytest.mark.parametrize("attempts", [1, 2])
def test_calls_that_came_before_their_agent_end_up_with_its_issue(batch, attempts):
    app = App(UNATTENDED)
    with app.span("invoke_agent", CHAT | {"ticket": 42}):
        app.tool(arguments="a")
        app.tool(arguments="b")
    events = app.events(batch, attempts, issue_attribute="ticket")

    assert len([it for it in of_type(ToolCall, events) if it.issue_id == "42"]) == 2
    states = {it.issue_id: it.state for it in of_type(HealthChanged, judged(events, 3600))}
    assert states.pop("42") == "idle"
    assert set(states.values()) <= {"untracked"}
    assert escalated(events) == []


def test_a_run_whose_end_is_never_seen_is_escalated_only_if_nobody_attends(batch):
    def left_open(resource):
        app = App(resource)
        with app.span("invoke_agent", ends=False):
            app.step("chat", CHAT)
            app.tool()
        return app.events(batch)

    assert escalated(left_open({})) == []
    assert escalated(left_open(UNATTENDED), then=3 * 3600) == ["silent_run"]


@pytest.mark.parametrize(
    ("call", "causes"),
    [
        (lambda n: {"arguments": '{"a": 1, "b": 2}', "result": "none"}, ["tool_loop"]),
        (lambda n: {"arguments": f"page {n}", "error": "index is locked"}, ["tool_loop"]),
        (lambda n: {"arguments": "same", "result": f"page {n}"}, []),
        (lambda n: {"arguments": "[REDACTED]", "result": "[REDACTED]"}, []),
        (lambda n: {}, []),
    ],
    ids=["same call", "same error", "new results", "redacted", "content is off"],
)
def test_a_loop_shows_while_the_agent_still_runs(batch, call, causes):
    app = App()
    with app.span("invoke_agent", ends=False):
        for number in range(30):
            app.tool(**call(number))
    assert escalated(app.events(batch)) == causes


def test_turns_are_no_churn_but_failures_add_up(batch):
    def turns(attributes, error=None):
        app = App()
        for _ in range(8):
            app.step("invoke_agent", CHAT | attributes, error)
        return app.events(batch)

    assert escalated(turns({})) == []
    assert escalated(turns({"error.type": "429"}, "slow down")) == ["rate_limited"]
    by_person = turns({"wakewatch.source": "human"}, "broken")
    assert {it.source for it in of_type(Wakeup, by_person)} == {"human"}
    assert escalated(by_person) == []


def test_an_agent_called_from_another_process_ends_its_run():
    app = App()
    caller = TraceContextTextMapPropagator().extract(
        {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01"}
    )
    with app.span("invoke_agent", {"wakewatch.progress": "report 7"}, context=caller):
        app.tool(error="timeout")
    events = app.events()
    assert [(it.run_id, it.status) for it in of_type(RunFinished, events)] == [
        ("a" * 32, "succeeded")
    ]
    assert len(of_type(Progress, events)) == 1


def test_other_traces_are_passed_over():
    app = App()
    app.step(None, {"session.id": "browser", "gen_ai.operation.name": ["odd"]})
    assert app.events() == []
