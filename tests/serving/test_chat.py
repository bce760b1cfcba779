import pytest

from tests.support.models import completion, model_endpoint
from tests.support.processes import free_port
from wakewatch.serving.chat import MAX_ANSWER_BYTES, ChatError, chat
from wakewatch.settings import UserError
from wakewatch.settings.model import ModelSettings

HELLO = [{"role": "user", "content": "hello"}]


async def ask(url, tools=(), **settings):
    async with chat(ModelSettings(base_url=url, name="m", api_key="s3cret", **settings)) as client:
        return await client.complete(HELLO, tools)


@pytest.mark.parametrize("suffix", ["", "/", "/chat/completions"])
async def test_a_tool_call_makes_the_round_trip(suffix):
    asked = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
    tools = [{"type": "function", "function": {"name": "f"}}]
    with model_endpoint(completion(tool_calls=[asked])) as (url, requests):
        reply = await ask(url + suffix, tools)
    sent = {"path": "/v1/chat/completions", "key": "Bearer s3cret", "model": "m"}
    assert requests == [sent | {"messages": HELLO, "tools": tools}]
    assert reply.tool_calls[0].function.parsed() == {"a": 1}
    assert reply.tool_calls[0].answered("ok")["tool_call_id"] == "c1"
    assert reply.as_message() == {"role": "assistant", "content": None, "tool_calls": [asked]}


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ((401, "bad key s3cret"), "HTTP 401"),
        ((200, "<html>"), "not a chat completion"),
        ((200, '{"choices": []}'), "not a chat completion"),
        (completion("x" * MAX_ANSWER_BYTES), "is over"),
        (None, "no answer in"),
    ],
    ids=["refused", "html", "empty", "huge", "silent"],
)
async def test_every_failure_is_one_error_without_the_key(answer, problem):
    with model_endpoint(answer) as (url, _), pytest.raises(ChatError, match=problem) as caught:
        await ask(url, timeout=60 if answer else 0.2)
    assert "s3cret" not in str(caught.value)


async def test_an_endpoint_that_is_down_or_not_set_is_named():
    with pytest.raises(ChatError, match="cannot reach"):
        await ask(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(UserError, match=r"model\.base_url"):
        await ask(None)
