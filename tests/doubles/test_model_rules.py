"""The scripted model refuses what OpenAI refuses."""

import os

import openai
import pytest

from tests.doubles.model import Call, Reply, responses

USER = {"role": "user", "content": "Hi"}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": responses.sealed("rs_1")}
CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "ok"}
CHAT_CALL = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
CHAT_TOOL = {"type": "function", "function": {"name": "f"}}
needs_spec = pytest.mark.skipif(not os.environ.get("DESKBELL_TEST_DATA"), reason="needs the specification")


def closed(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def nested(depth):
    return closed(child=nested(depth - 1)) if depth else {"type": "string"}


def tool(parameters=None, name="f"):
    return {"type": "function", "name": name, "parameters": parameters or closed(), "strict": True}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"max_tokens": 99}, "Unknown parameter: 'max_tokens'"),
        ({"model": None}, "Missing required parameter: 'model'"),
        ({"max_output_tokens": 15}, ">= 16"),
        ({"model": "gpt-6-luna", "temperature": 0}, "temperature"),
        ({"model": "gpt-6-luna", "reasoning": {"effort": "minimal"}}, "minimal"),
        ({"tools": [tool(name="a.b")]}, "does not match"),
        ({"tools": [tool(closed(a={"type": "string", "format": "uri"}))]}, "not a valid format"),
        ({"tools": [tool(closed(a={"type": "array", "items": closed(), "uniqueItems": True}))]}, "uniqueItems"),
        ({"tools": [tool({**closed(), "propertyNames": {"type": "string"}})]}, "propertyNames"),
        ({"tools": [tool(closed(a={"type": "string", "pattern": "^(?!x)"}))]}, "lookaround"),
        ({"tools": [tool(closed(a={"enum": [f"{n:060}" for n in range(251)]}))]}, "15000 characters"),
        ({"tools": [tool(closed(a=True))]}, "not a boolean"),
        ({"tools": [tool(name="a" * 65)]}, "does not match"),
        ({"tools": [tool() | {"confirm": True}]}, "Unknown parameter"),
        ({"tools": [tool(name=f"f{n}") for n in range(129)]}, "at most 128"),
        ({"tools": [tool({"type": "string"})]}, "the root"),
        ({"tools": [tool(closed(a={"type": "object"}))]}, "additionalProperties"),
        ({"tools": [tool(closed(a={"type": "string"}) | {"required": []})]}, "must include every key"),
        ({"tools": [tool(closed(a={"type": "array", "items": {"not": {}}}))]}, "not permitted"),
        ({"tools": [tool(closed(a={"enum": list(range(1001))}))]}, "1000 enum"),
        ({"tools": [tool(nested(11))]}, "10 levels"),
        ({"input": [USER, CALL]}, "No tool output"),
        ({"input": [USER, OUTPUT]}, "No tool call"),
        ({"input": [USER, CALL | {"async_": None}, OUTPUT]}, "async_"),
        ({"input": [USER, CALL | {"status": None}, OUTPUT]}, "got null"),
        ({"input": [USER, THOUGHT | {"status": None}, CALL, OUTPUT]}, "status"),
        ({"input": [USER, THOUGHT, USER]}, "following item"),
        ({"input": [USER, THOUGHT | {"encrypted_content": None}, CALL, OUTPUT]}, "not persisted"),
        ({"input": [USER, THOUGHT | {"encrypted_content": "sealed:"}, CALL, OUTPUT]}, "verified"),
        pytest.param({"temperature": 3}, "Not a valid CreateResponse", marks=needs_spec),
    ],
)
def test_responses_refuses(double, sdk, change, reason):
    with pytest.raises(openai.APIStatusError, match=reason):
        sdk.responses.create(model="m", input="Hi", store=False, extra_body=change)
    assert (len(double.violations), double.requests) == (1, [])


def test_responses_accepts_what_is_just_within_the_rules(double, sdk):
    tools = [tool(nested(10), "a" * 64), tool(closed(**{"not": {"type": ["string", "null"]}}))]
    history = [USER, THOUGHT, CALL, OUTPUT]
    sdk.responses.create(model="m", input=history, tools=tools, max_output_tokens=16, store=False)
    assert double.requests[0].tool_names == ["a" * 64, "f"]


def test_call_replayed_without_its_reasoning_is_refused(double, sdk):
    double.script(Reply(calls=[Call("f", id="a")], reasoning=True))
    _, call = sdk.responses.create(model="m", input="Hi", store=False).output
    with pytest.raises(openai.BadRequestError, match="without its required 'reasoning' item"):
        sdk.responses.create(model="m", input=[USER, call.to_dict(), OUTPUT], store=False)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"max_output_tokens": 99}, "Unknown parameter"),
        ({"tools": []}, "empty array"),
        ({"tools": [tool()]}, "Unknown parameter"),
        ({"stream_options": {"include_usage": True}}, "only allowed"),
        ({"model": "gpt-6-luna", "tools": [CHAT_TOOL]}, "reasoning_effort"),
        ({"messages": [USER, {"role": "assistant", "tool_calls": [CHAT_CALL]}, USER]}, "must be followed"),
        ({"messages": [USER, {"role": "tool", "tool_call_id": "a", "content": "ok"}]}, "must be a response"),
    ],
)
def test_chat_refuses(double, sdk, change, reason):
    with pytest.raises(openai.BadRequestError, match=reason):
        sdk.chat.completions.create(model="m", messages=[USER], extra_body=change)
    assert (len(double.violations), double.requests) == (1, [])


def test_wrong_key_is_refused_but_is_no_violation(double, sdk):
    with pytest.raises(openai.AuthenticationError):
        sdk.with_options(api_key="wrong").responses.create(model="m", input="Hi")
    assert (len(double.refused), double.violations) == (1, [])


@needs_spec
def test_reply_against_the_specification_is_a_violation(double, sdk):
    double.script(Reply("Hm", phase="musing"))
    sdk.responses.create(model="m", input="Hi")
    assert "Not a valid Response" in double.violations.pop()
