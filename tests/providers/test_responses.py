import json

import pytest

from tests.doubles.model import Call, Reply
from tests.support.site import tool


@pytest.fixture
def visitor(site):
    return site.theme(tools=[tool("look")]).functions("def look(arguments):\n    return 'seen'").start().visitor()


def kinds(request):
    return [item["type"] for item in request.body["input"]]


def test_reasoning_call_and_output_are_replayed_in_order(visitor, model):
    model.script(Reply(calls=[Call("look", {})], reasoning=True))
    visitor.ask("Hi")
    assert kinds(model.requests[1]) == ["message", "reasoning", "function_call", "function_call_output"]


def test_a_follow_up_holds_the_earlier_call_as_real_items(visitor, model):
    model.script(Reply(calls=[Call("look", {})]), Reply("Seen."))
    visitor.ask("Look")
    visitor.ask("And?")
    assert kinds(model.requests[2]) == ["message", "function_call", "function_call_output", "message", "message"]


def test_three_turns_of_reasoning_rely_on_no_id_and_add_no_null(visitor, model):
    model.respond = lambda request: Reply("Thought.", reasoning=True, phase="final_answer")
    assert [visitor.ask("Hi")["status"] for _ in range(3)] == ["completed"] * 3
    body = model.requests[2].body
    assert [bool(item["encrypted_content"]) for item in body["input"] if item["type"] == "reasoning"] == [True, True]
    assert [item["phase"] for item in body["input"] if item.get("role") == "assistant"] == ["final_answer"] * 2
    assert body["store"] is False
    assert "null" not in json.dumps(body)


def test_reasoning_is_not_sent_to_another_model(site, visitor, model):
    model.script(Reply(calls=[Call("look", {})], reasoning=True))
    visitor.ask("Hi")
    site.theme(tools=[tool("look")], model="another")
    assert visitor.ask("Again")["status"] == "completed"
    assert "reasoning" not in kinds(model.requests[-1])


def test_only_configured_parameters_are_sent(site, model):
    site.theme(model="m", params={"temperature": 0.2, "max_tokens": 99}).start().visitor().ask("Hi")
    body = model.requests[0].body
    assert set(body) == {"model", "instructions", "input", "max_output_tokens", "store", "stream", "temperature"}
    assert body["max_output_tokens"] == 99


def test_the_sites_key_never_goes_to_a_themes_own_server(site, model):
    site.set(OPENAI_BASE_URL="http://127.0.0.1:9/v1", OPENAI_API_KEY="sk-site", OWN_KEY=model.api_key)
    site.theme("own", base_url=model.url, api_key_env="OWN_KEY").theme("keyless", base_url=model.url).start()
    assert site.visitor("own").ask("Hi")["status"] == "completed"
    assert site.visitor("keyless").ask("Hi")["status"] == "failed"
    assert site.inside.endpoint(site.inside.published_theme("keyless")).api_key is None


def test_streams_captured_from_llama_cpp_are_read_rightly(site, model, shared):
    captured = (shared / f"data/captures/llamacpp-b8224-responses-{name}.sse" for name in ("tool-call", "text"))
    model.script(*(Reply.raw(path.read_bytes()) for path in captured))
    site.theme(tools=[tool("get_events")]).functions("def get_events(arguments):\n    return arguments")
    assert site.start().visitor().ask("Hi")["text"] == "Welcome to the city."
    assert json.loads(model.requests[1].tool_outputs[0]) == {
        "query": "concerts",
        "start": "2023-05-01",
        "end": "2023-05-02",
    }
