"""Chat Completions, which nearly every compatible server speaks."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from deskbell.providers.endpoint import Endpoint
from deskbell.providers.faults import ModelFault, reported_fault
from deskbell.providers.step import (
    Keeper,
    Prompt,
    Provider,
    Step,
    function_schema,
    replayed_call,
    requested_call,
    usage_from,
)
from deskbell.providers.wire import Wire
from deskbell.records import Json
from deskbell.records.conversation import Call, Message
from deskbell.records.files import PDF

PATH = "/chat/completions"
OPENAI_MODEL = re.compile(r"(^|/)(gpt-\d|o\d)")


@dataclass
class _Draft:
    """A call whose pieces are still arriving."""

    index: object
    id: object
    name: str = ""
    arguments: object = None


def provider(wire: Wire, keeper: Keeper | None) -> Provider:
    return Chat(wire)


class Chat:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    def step(self, prompt: Prompt, on_text: Callable[[str], None]) -> Step:
        return read_reply(self._wire.endpoint, self._wire.stream(PATH, self._request(prompt)), on_text)

    def _request(self, prompt: Prompt) -> Json:
        history = [item for message in prompt.messages for item in _items(message)]
        request: Json = {
            "model": self._wire.endpoint.model,
            "messages": [{"role": "system", "content": prompt.instructions}, *history],
            self._limit_name(prompt): prompt.max_output_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
            **prompt.params,
        }
        if prompt.tools:
            request["tools"] = [{"type": "function", "function": function_schema(tool)} for tool in prompt.tools]
            if not prompt.may_call:
                request["tool_choice"] = "none"
        else:
            request.pop("parallel_tool_calls", None)  # refused without tools
        return request

    def _limit_name(self, prompt: Prompt) -> str:
        """OpenAI's newer models refuse the old name, and Ollama silently ignores the new one."""
        if prompt.limit_name in ("max_tokens", "max_completion_tokens"):
            return prompt.limit_name
        endpoint = self._wire.endpoint
        return "max_completion_tokens" if endpoint.is_openai or OPENAI_MODEL.search(endpoint.model) else "max_tokens"


def read_reply(endpoint: Endpoint, chunks: Iterable[Json], on_text: Callable[[str], None]) -> Step:
    """Its first choice. A reply that was not streamed is one chunk."""
    pieces: list[str] = []
    drafts: list[_Draft] = []
    reason, usage, is_refusal = None, None, False
    for chunk in chunks:
        if chunk.get("error"):
            raise reported_fault(endpoint, chunk["error"], len(f"{pieces}{drafts}".encode(errors="replace")))
        usage = usage_from(chunk, "prompt_tokens", "completion_tokens") or usage
        for choice in (choice for choice in chunk.get("choices") or () if not choice.get("index")):
            is_whole = "message" in choice and "delta" not in choice
            delta = choice.get("message" if is_whole else "delta") or {}
            reason = choice.get("finish_reason") or reason or ("stop" if is_whole else None)
            is_refusal |= bool(delta.get("refusal"))
            if text := delta.get("content") or delta.get("refusal"):
                pieces.append(text)
                on_text(text)
            for position, piece in enumerate(delta.get("tool_calls") or ()):
                _add_piece(drafts, piece | {"index": position} if is_whole else piece)
    if reason in (None, "error"):
        raise ModelFault("The model's stream ended before its answer did.", curable=True)
    if is_refusal or reason in ("content_filter", "length"):
        return Step("".join(pieces), ending="cut_off" if reason == "length" else "refused", usage=usage)
    calls: list[Call] = []
    for draft in drafts:
        calls.append(requested_call(draft.id, draft.name, draft.arguments, calls))
    return Step("".join(pieces), calls, usage=usage)


def _add_piece(drafts: list[_Draft], piece: Json) -> None:
    """Some servers give every call the same index, or none; a new id then starts the next call."""
    index, model_id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
    draft = next((draft for draft in reversed(drafts) if draft.index == index), None)
    if draft is None or (model_id and draft.id and model_id != draft.id and function.get("name")):
        drafts.append(draft := _Draft(index, model_id))
    draft.name = function.get("name") or draft.name
    arguments = function.get("arguments")
    if isinstance(arguments, str) and isinstance(draft.arguments, str):
        draft.arguments += arguments
    elif arguments is not None:
        draft.arguments = arguments


def _items(message: Message) -> Iterator[Json]:
    if message.role == "visitor":
        yield {"role": "user", "content": _user_content(message)}
        return
    calls = [{"id": call.model_id, "type": "function", "function": replayed_call(call)} for call in message.calls]
    yield {"role": "assistant", "content": message.full_text, **({"tool_calls": calls} if calls else {})}
    for call in message.calls:
        yield {"role": "tool", "tool_call_id": call.model_id, "content": call.output}


def _user_content(message: Message) -> str | list[Json]:
    file = message.binary_file
    if file is None:
        return message.full_text
    if file.media_type == PDF:
        part = {"type": "file", "file": {"filename": file.name, "file_data": file.data_url}}
    else:
        part = {"type": "image_url", "image_url": {"url": file.data_url}}
    return [{"type": "text", "text": message.text}, part]
