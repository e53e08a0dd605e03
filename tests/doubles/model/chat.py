"""The Chat Completions API: its rules, and a reply as chunks or as one object."""

import json
import time

from .rules import Refusal, check_keys, check_model, check_name, check_tools, require
from .script import FAILURE, Piece, Step, count_tokens, last_turn, text_of, tool_names

REQUEST, REPLY = "CreateChatCompletionRequest", "CreateChatCompletionResponse"
EVENT = "CreateChatCompletionStreamResponse"
FAREWELL = b"data: [DONE]\n\n"
KEYS = """audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens max_tokens
    metadata modalities moderation n parallel_tool_calls prediction presence_penalty prompt_cache_key
    prompt_cache_options prompt_cache_retention reasoning_effort response_format safety_identifier seed
    service_tier stop store stream stream_options temperature tool_choice tools top_logprobs top_p user
    verbosity web_search_options"""


def read(body, headers):
    messages, tools = body["messages"], body.get("tools")
    text, since = last_turn(messages)
    outputs = [text_of(message["content"]) for message in since if message["role"] == "tool"]
    return Step("chat", body, headers, text, outputs, tool_names(tools), count_tokens(messages, tools))


def check(body):
    check_keys(body, KEYS, "model messages")
    effort, tools = body.get("reasoning_effort"), body.get("tools")
    check_model(body, effort)
    check_tools(tools, nested=True)
    require(tools != [], "Invalid 'tools': empty array.", "tools", "empty_array")
    for key, needed in (("tool_choice", "tools"), ("stream_options", "stream")):
        require(not body.get(key) or body.get(needed), f"'{key}' is only allowed with '{needed}'.", key)
    if tools and body["model"] == "gpt-6-luna":
        text = "Function tools are supported for this model only with reasoning_effort 'none'."
        require(effort == "none", text, "reasoning_effort")
    require(body["messages"], "Invalid 'messages': empty array.", "messages", "empty_array")
    check_messages(body["messages"])


def check_messages(messages):
    waiting = []
    unanswered = "An assistant message with 'tool_calls' must be followed by a tool message for each of {}."
    for index, message in enumerate(messages):
        at = f"messages[{index}]"
        check_keys(message, "content name refusal audio tool_calls tool_call_id", "role", at)
        said = message.get("content") is not None or message.get("tool_calls") or message.get("refusal")
        require(said, f"Invalid value for '{at}.content': expected a string, got null.", f"{at}.content")
        if message["role"] == "tool":
            text = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
            require(message.get("tool_call_id") in waiting, text, at)
            waiting.remove(message["tool_call_id"])
            continue
        require(not waiting, unanswered.format(waiting), "messages")
        require(message.get("tool_calls") != [], f"Invalid '{at}.tool_calls': empty array.", at)
        for call in message.get("tool_calls") or []:
            check_keys(call, "", "id type function", f"{at}.tool_calls")
            check_keys(call["function"], "", "name arguments", f"{at}.tool_calls.function")
            check_name(call["function"]["name"], f"{at}.tool_calls.function.name")
            waiting.append(call["id"])
    require(not waiting, unanswered.format(waiting), "messages")


def envelope(step, kind, choices):
    head = {"id": f"chatcmpl-{step.id}", "object": kind, "created": int(time.time())}
    return {**head, "model": step.body["model"], "choices": choices}


def usage(prompt, completion, hidden=0):
    counts = {"prompt_tokens": prompt, "completion_tokens": completion + hidden}
    details = {"completion_tokens_details": {"reasoning_tokens": hidden}} if hidden else {}
    return counts | {"total_tokens": sum(counts.values())} | details


def finish_reason(reply):
    return "length" if reply.incomplete else "tool_calls" if reply.calls else "stop"


def whole(step):
    reply = step.reply
    if reply.fault == "failed":
        raise Refusal(FAILURE, code=reply.error_code, status=500, violation=False)
    message = {"role": "assistant", "content": None, "refusal": None}
    if reply.pieces or not reply.calls:
        message["refusal" if reply.refusal else "content"] = reply.whole_text
    if reply.calls:
        message["tool_calls"] = [step.tool_call(index) for index in range(len(reply.calls))]
    choice = {"index": 0, "message": message, "finish_reason": finish_reason(reply), "logprobs": None}
    counted = {"usage": usage(step.input_tokens, reply.output_tokens, reply.hidden)} if reply.usage else {}
    return envelope(step, "chat.completion", [choice]) | counted


def events(step):
    def chunk(finish=None, **delta):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return envelope(step, "chat.completion.chunk", [choice])

    reply = step.reply
    yield chunk(role="assistant")
    for piece in reply.pieces:
        yield Piece(chunk(refusal=piece) if reply.refusal else chunk(content=piece))
    for index in range(len(reply.calls)):
        yield chunk(tool_calls=[{"index": index, **step.tool_call(index, opening=True)}])
    for index, piece in reply.argument_pieces:
        yield Piece(chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    yield chunk(finish_reason(reply))
    if reply.usage and (step.body.get("stream_options") or {}).get("include_usage"):
        yield chunk() | {"choices": [], "usage": usage(step.input_tokens, reply.output_tokens, reply.hidden)}


def failure(step):
    return Refusal(FAILURE, code=step.reply.error_code or "server_error", status=500).body


def encode(event, position):
    return f"data: {json.dumps(event)}\n\n".encode()
