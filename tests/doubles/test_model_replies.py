"""What the real SDK reads from scripted replies on Responses and Chat Completions."""

import threading

import openai
import pytest

from tests.doubles.model import MISSING, Call, Reply

HI = [{"role": "user", "content": "Hi"}]
TWO_CALLS = [Call("first", {"city": "Köln"}, id="a"), Call("second", {"day": "Monday"}, id="b")]


@pytest.fixture(params=["responses", "chat"])
def ask(request, sdk):
    if request.param == "responses":
        return lambda **options: sdk.responses.create(model="m", input=HI, **options)
    return lambda **options: sdk.chat.completions.create(model="m", messages=HI, **options)


def words(events):
    for event in events:
        if getattr(event, "type", None) == "response.output_text.delta":
            yield event.delta
        elif getattr(event, "choices", None) and event.choices[0].delta.content:
            yield event.choices[0].delta.content


def test_script_comes_before_respond(double, ask):
    double.script(Reply("One two.\n"))
    double.respond = lambda request: Reply([request.last_user_text, "!"])
    assert [list(words(ask(stream=True))) for _ in range(2)] == [["One", " two.", "\n"], ["Hi", "!"]]
    assert [request.disconnected for request in double.requests] == [False, False]
    assert double.requests[0].headers["Authorization"] == f"Bearer {double.api_key}"


def test_reported_usage_is_what_is_billed(double, ask):
    double.script(Reply("One two three"), Reply("Free", usage=False))
    assert ask().usage.total_tokens == sum(double.tokens) > double.tokens[1] == 3
    assert ask().usage is None


def test_responses_round_trip_with_reasoning_and_parallel_calls(double, sdk):
    double.script(Reply("Looking.", TWO_CALLS, reasoning=True, phase="commentary"))
    with sdk.responses.stream(model="m", input=HI, store=False) as stream:
        deltas = [event for event in stream if event.type == "response.function_call_arguments.delta"]
        assert [delta.output_index for delta in deltas] == [2, 3] * 3
    double.script(Reply("Looking.", TWO_CALLS, reasoning=True))
    items = [item.to_dict() for item in sdk.responses.create(model="m", input=HI, store=False).output]
    assert "".join(delta.delta for delta in deltas[::2]) == items[2]["arguments"]
    outputs = [{"type": "function_call_output", "call_id": name, "output": name * 2} for name in "ab"]
    assert sdk.responses.create(model="m", input=HI + items + outputs, store=False).output_text == "Hello."
    assert double.requests[-1].tool_outputs == ["aa", "bb"]


def test_chat_round_trip_with_parallel_calls(double, sdk):
    double.script(Reply(calls=TWO_CALLS))
    with sdk.chat.completions.stream(model="m", messages=HI, stream_options={"include_usage": True}) as stream:
        completion = stream.get_final_completion()
    calls = completion.choices[0].message.tool_calls
    assert [call.function.arguments for call in calls] == [call.text for call in TWO_CALLS]
    assert completion.usage.total_tokens == sum(double.tokens)
    double.script(Reply(calls=TWO_CALLS))
    said = sdk.chat.completions.create(model="m", messages=HI).choices[0].message.to_dict()
    outputs = [{"role": "tool", "tool_call_id": name, "content": name * 2} for name in "ab"]
    sdk.chat.completions.create(model="m", messages=[*HI, said, *outputs])
    assert double.requests[-1].tool_outputs == ["aa", "bb"]


@pytest.mark.parametrize("arguments", ["", None, MISSING])
def test_odd_arguments_go_out_as_given(double, sdk, arguments):
    double.respond = lambda request: Reply(calls=[Call("f", arguments)])
    *_, last = sdk.responses.create(model="m", input=HI, stream=True)
    _, opening, _ = sdk.chat.completions.create(model="m", messages=HI, stream=True)
    for call in last.response.output[0], opening.choices[0].delta.tool_calls[0].function:
        assert call.to_dict().get("arguments", MISSING) == arguments


def test_refusal_and_output_limit(double, sdk):
    double.respond = lambda request: Reply("No way", refusal=True, incomplete=True)
    *_, last = sdk.responses.create(model="m", input=HI, stream=True)
    assert (last.type, last.response.output[0].content[0].refusal) == ("response.incomplete", "No way")
    choice = sdk.chat.completions.create(model="m", messages=HI).choices[0]
    assert (choice.finish_reason, choice.message.refusal) == ("length", "No way")


def test_cut_stream_is_billed(double, ask):
    double.script(Reply("One two", fault="cut"), Reply("One", fault="cut"))
    seen = []
    with pytest.raises(openai.APIConnectionError):
        seen.extend(words(ask(stream=True)))
    assert (seen, double.tokens[1], double.requests[0].disconnected) == (["One", " two"], 2, False)
    with pytest.raises(openai.APIConnectionError):
        ask()


def test_silent_end_stops_at_the_last_word(double, ask):
    double.script(Reply("One two", fault="silent_end"))
    *_, last = ask(stream=True)
    assert list(words([last])) == [" two"]


@pytest.mark.parametrize(("fault", "kind"), [("failed", "response.failed"), ("error_event", "error")])
def test_errors_inside_a_stream(double, sdk, fault, kind):
    double.respond = lambda request: Reply("One", fault=fault)
    assert list(sdk.responses.create(model="m", input=HI, stream=True))[-1].type == kind
    with pytest.raises(openai.APIError, match="had an error"):
        list(sdk.chat.completions.create(model="m", messages=HI, stream=True))


def test_http_error_and_html_page_cost_nothing(double, ask):
    double.script(Reply(status=429, error_code="rate_limit_exceeded", retry_after=2), Reply(fault="html"))
    with pytest.raises(openai.RateLimitError) as caught:
        ask()
    assert (caught.value.code, caught.value.response.headers["retry-after"]) == ("rate_limit_exceeded", "2")
    assert ask().startswith("<!doctype html>")
    assert (double.tokens, double.violations) == ((0, 0), [])


def test_hold_lasts_until_it_is_set(double, ask):
    hold = threading.Event()
    double.script(Reply("One two three", hold=hold, hold_after=1))
    stream = words(ask(stream=True))
    assert (next(stream), double.tokens[1]) == ("One", 1)
    hold.set()
    assert list(stream) == [" two", " three"]


@pytest.mark.parametrize("hold_after", [-1, 0, 2])
def test_leaving_during_a_hold_is_noticed(double, ask, until, hold_after):
    double.script(Reply("One two three", hold=threading.Event(), hold_after=hold_after))
    with pytest.raises(openai.APITimeoutError):
        list(ask(stream=True, timeout=0.3))
    until(lambda: double.requests[0].disconnected)
    assert double.tokens[0] > 0
    assert double.tokens[1] == max(0, hold_after)


def test_captured_body_is_played_as_is(double, sdk):
    body = b'data: {"type": "odd"}\r\n\r\n: comment\n'
    double.script(Reply.raw(body))
    with sdk.responses.with_streaming_response.create(model="m", input=HI, stream=True) as response:
        assert response.read() == body
