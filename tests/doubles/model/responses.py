"""The Responses API: its rules, and a reply as events or as one object."""

import json
import re
import time

from .rules import Refusal, check_keys, check_model, check_name, check_tools, require
from .script import FAILURE, Piece, Step, count_tokens, last_turn, text_of, tool_names

REQUEST, REPLY, EVENT = "CreateResponse", "Response", "ResponseStreamEvent"
FAREWELL = b""
KEYS = """background context_management conversation include instructions max_output_tokens max_tool_calls
    metadata moderation parallel_tool_calls previous_response_id prompt prompt_cache_key prompt_cache_options
    prompt_cache_retention reasoning safety_identifier service_tier store stream stream_options temperature
    text tool_choice tools top_logprobs top_p truncation user"""
ITEM_KEYS = {  # optional, required
    "message": ("type id status phase", "role content"),
    "reasoning": ("type content encrypted_content", "id summary"),
    "function_call": ("type id status caller namespace", "call_id name arguments"),
    "function_call_output": ("type id status caller name namespace", "call_id output"),
}


def items_of(body):
    given = body["input"]
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def read(body, headers):
    items, tools = items_of(body), body.get("tools")
    text, since = last_turn(items)
    outputs = [text_of(item["output"]) for item in since if item.get("type") == "function_call_output"]
    tokens = count_tokens(body.get("instructions"), items, tools)
    return Step("responses", body, headers, text, outputs, tool_names(tools), tokens)


def check(body):
    check_keys(body, KEYS, "model input")
    check_model(body, (body.get("reasoning") or {}).get("effort"))
    check_tools(body.get("tools"), nested=False)
    limit = body.get("max_output_tokens")
    text = f"Invalid 'max_output_tokens': expected a value >= 16, but got {limit}."
    require(limit is None or limit >= 16, text, "max_output_tokens", "integer_below_min_value")
    require(not body.get("previous_response_id"), "Previous response not found.", "previous_response_id")
    items = items_of(body)
    require(items, "Invalid 'input': empty array.", "input")
    for index, item in enumerate(items):
        check_item(item, f"input[{index}]")
    check_calls(items)
    check_reasoning(items, stored=body.get("store") is not False)


def check_item(item, at):
    kind = item.get("type", "message")
    require(kind in ITEM_KEYS, f"Item '{at}' of type '{kind}' not found or not supported.", at)
    check_keys(item, *ITEM_KEYS[kind], at)
    require(item.get("status", "") is not None, f"Invalid type for '{at}.status': got null.", f"{at}.status")
    if kind == "function_call":
        check_name(item["name"], f"{at}.name")
    if kind == "message" and isinstance(item["content"], list):
        spoken = item["role"] == "assistant"
        legal = ("output_text", "refusal") if spoken else ("input_text", "input_image", "input_file")
        for part in item["content"]:
            text = f"Invalid value: '{part.get('type')}'. Supported values are: {legal}."
            require(part.get("type") in legal, text, f"{at}.content")


def check_calls(items):
    waiting = []
    for item in items:
        if item.get("type") == "function_call":
            waiting.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            text = f"No tool call found for function call output with call_id {item['call_id']}."
            require(item["call_id"] in waiting, text, "input")
            waiting.remove(item["call_id"])
    require(not waiting, f"No tool output found for function call {', '.join(waiting)}.", "input")


def check_reasoning(items, stored):
    seen = set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        name = item.get("id") or ""
        if item.get("type") == "reasoning":
            seen.add(name)
            content = item.get("encrypted_content")
            if not content and not stored:
                text = f"Item with id '{name}' not found. Items are not persisted when `store` is false."
                raise Refusal(text, "input", status=404)
            text = f"The encrypted content for item {name} could not be verified."
            require(not content or content == sealed(name), text, code="invalid_encrypted_content")
            text = f"Item '{name}' of type 'reasoning' was provided without its required following item."
            require(following.get("type") == "function_call" or following.get("role") == "assistant", text)
        elif match := re.search(r"_after_(rs_\w+)", name):
            text = f"Item '{name}' was provided without its required 'reasoning' item: '{match[1]}'."
            require(match[1] in seen, text, "input")


def sealed(reasoning_id):
    return f"sealed:{reasoning_id}:whole"


def output(step):
    """The finished items. An id names the reasoning it depends on, so the server remembers nothing."""
    reply, items, after = step.reply, [], ""
    if reply.reasoning:
        name = f"rs_{step.id}"
        items.append({"type": "reasoning", "id": name, "summary": [], "encrypted_content": sealed(name)})
        after = f"_after_{name}"
    if reply.pieces:
        status = "incomplete" if reply.incomplete else "completed"
        message = {"type": "message", "id": f"msg_{step.id}{after}", "role": "assistant", "status": status}
        phase = {"phase": reply.phase} if reply.phase else {}
        items.append({**message, **phase, "content": [part_of(reply, reply.whole_text)]})
    for index, call in enumerate(reply.calls):
        ids = {"id": f"fc_{step.id}_{index}{after}", "call_id": step.call_id(index)}
        items.append({"type": "function_call", **ids, **call.fields()})
    return items


def part_of(reply, text):
    if reply.refusal:
        return {"type": "refusal", "refusal": text}
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def envelope(step, status):
    return {
        **dict.fromkeys(("error", "incomplete_details", "instructions", "temperature", "top_p")),
        "id": f"resp_{step.id}",
        "object": "response",
        "created_at": int(time.time()),
        "model": step.body["model"],
        "status": status,
        "output": [],
        "metadata": {},
        "tools": [],
        "tool_choice": "auto",
        "parallel_tool_calls": True,
    }


def whole(step):
    reply = step.reply
    response = envelope(step, "completed") | {"output": output(step)}
    if reply.fault == "failed":
        error = {"code": reply.error_code or "server_error", "message": FAILURE}
        return response | {"status": "failed", "error": error}
    if reply.incomplete:
        response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if reply.usage:
        response["usage"] = {
            "input_tokens": step.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.output_tokens + reply.hidden,
            "output_tokens_details": {"reasoning_tokens": reply.hidden},
            "total_tokens": step.input_tokens + reply.output_tokens + reply.hidden,
        }
    return response


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def events(step):
    yield event("created", response=envelope(step, "in_progress"))
    yield event("in_progress", response=envelope(step, "in_progress"))
    response, calls = whole(step), []
    for index, item in enumerate(response["output"]):
        if item["type"] == "function_call":
            calls.append((index, item))
            continue
        if item["type"] == "reasoning":
            partial = item | {"encrypted_content": "sealed:"}
            yield event("output_item.added", output_index=index, item=partial)
        else:
            yield from message_events(step.reply, index, item)
        yield event("output_item.done", output_index=index, item=item)
    yield from call_events(step.reply, calls)
    yield event(response["status"], response=response)


def message_events(reply, index, item):
    at = {"item_id": item["id"], "output_index": index, "content_index": 0}
    kind, key = ("refusal", "refusal") if reply.refusal else ("output_text", "text")
    extra = {} if reply.refusal else {"logprobs": []}
    yield event("output_item.added", output_index=index, item=item | {"status": "in_progress", "content": []})
    yield event("content_part.added", **at, part=part_of(reply, ""))
    for piece in reply.pieces:
        yield Piece(event(f"{kind}.delta", **at, **extra, delta=piece))
    yield event(f"{kind}.done", **at, **extra, **{key: reply.whole_text})
    yield event("content_part.done", **at, part=item["content"][0])


def call_events(reply, calls):
    places = [{"item_id": item["id"], "output_index": index} for index, item in calls]
    for call, (index, item) in zip(reply.calls, calls, strict=True):
        yield event("output_item.added", output_index=index, item=item | call.fields(opening=True))
    for which, piece in reply.argument_pieces:
        yield Piece(event("function_call_arguments.delta", **places[which], delta=piece))
    for call, at, (index, item) in zip(reply.calls, places, calls, strict=True):
        yield event("function_call_arguments.done", **at, **call.fields())
        yield event("output_item.done", output_index=index, item=item)


def failure(step):
    if step.reply.fault == "failed":
        return event("failed", response=whole(step))
    code = step.reply.error_code or "server_error"
    return {"type": "error", "code": code, "message": FAILURE, "param": None}


def encode(event, position):
    event["sequence_number"] = position
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
