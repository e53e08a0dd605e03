"""One step of a remote run. It starts from what the server says, so a retry or a takeover resumes the run."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from deskbell.providers.apis.assistants.remote import Remote
from deskbell.providers.faults import ModelFault, reported_fault
from deskbell.providers.step import Keeper, Prompt, Step, function_schema, requested_call, usage_from
from deskbell.providers.wire import Wire
from deskbell.records import Json
from deskbell.records.conversation import Call, Message
from deskbell.records.files import PDF

WORKING = ("queued", "in_progress", "cancelling")
OVERRIDABLE_TOOLS = 20
LEAST_OUTPUT_TOKENS = 256


class Assistants:
    def __init__(self, wire: Wire, keeper: Keeper) -> None:
        self._remote = Remote(wire)
        self._keeper = keeper
        self._endpoint = wire.endpoint

    def step(self, prompt: Prompt, on_text: Callable[[str], None]) -> Step:
        thread = self._keeper.notes.get("thread")
        # A run's tool_choice is fixed, so the last step without tools needs a new run.
        if thread is None or self._keeper.notes["may_call"] != prompt.may_call:
            thread = self._remote.new_thread(self._keeper)
            self._keeper.note(thread=thread, may_call=prompt.may_call)
        own_steps = [m for m in prompt.messages if m.native and m.native.get("thread") == thread]
        run = next(self._remote.listed(f"{thread}/runs"), None) or self._start(thread, prompt)
        path = f"{thread}/runs/{run['id']}"
        self._keeper.notes["is_started"] = True
        if own_steps and (wanted := _wanted_calls(run)) == (own_steps[-1].native or {})["calls"]:
            calls = zip(wanted, own_steps[-1].calls, strict=True)
            outputs = [{"tool_call_id": remote["id"], "output": call.output} for remote, call in calls]
            run = self._remote.send("post", f"{path}/submit_tool_outputs", json={"tool_outputs": outputs})
        polls = itertools.count()
        while run.get("status") in WORKING:
            self._keeper.pause(next(polls))
            run = self._remote.send("get", path)
        if run.get("status") not in ("requires_action", "completed", "incomplete"):
            self._keeper.note(thread=None)  # a retry starts afresh, and is told of the calls so far
            raise self._fault(run)
        return self._finished(thread, run, own_steps)

    def _start(self, thread: str, prompt: Prompt) -> Json:
        request: Json = {
            "assistant_id": self._endpoint.assistant_id,
            "additional_instructions": prompt.instructions,
            "max_completion_tokens": max(prompt.max_output_tokens, LEAST_OUTPUT_TOKENS),
            **({"model": self._endpoint.model} if self._endpoint.model else {}),
            **({} if prompt.may_call else {"tool_choice": "none"}),
            **self._tools_override(prompt),
            **prompt.params,
            "additional_messages": self._remote.thread_messages(prompt.messages, self._keeper),
        }
        return self._remote.send("post", f"{thread}/runs", json=request)

    def _tools_override(self, prompt: Prompt) -> Json:
        own: list[Json] = self._keeper.notes["tools"]
        own_names = {tool["function"]["name"] for tool in own if tool["type"] == "function"}
        tools = [tool for tool in own if tool["type"] != "function"]
        has_pdf = any(message.file and message.file.media_type == PDF for message in prompt.messages)
        lacks_search = has_pdf and not any(tool["type"] == "file_search" for tool in tools)
        tools += [{"type": "file_search"}] * lacks_search
        tools += [{"type": "function", "function": function_schema(tool)} for tool in prompt.tools]
        if len(tools) <= OVERRIDABLE_TOOLS:
            return {"tools": tools}
        if lacks_search or not {tool.name for tool in prompt.tools} <= own_names:
            raise ModelFault(
                f"A run can bring {OVERRIDABLE_TOOLS} tools, and this one needs {len(tools)}. "
                "Add them, and file_search for a PDF, to the assistant itself."
            )
        return {}

    def _fault(self, run: Json) -> ModelFault:
        if run.get("status") == "failed":
            return reported_fault(self._endpoint, run.get("last_error"))
        return ModelFault(f"The remote run is {run.get('status')}.", curable=run.get("status") == "expired")

    def _finished(self, thread: str, run: Json, own_steps: Sequence[Message]) -> Step:
        read = {message_id for step in own_steps for message_id in (step.native or {})["read"]}
        listed = self._remote.listed(f"{thread}/messages", order="asc", run_id=run["id"])
        # Not every server filters, and the thread also holds the answers that were replayed into it.
        messages = [m for m in listed if m.get("run_id") == run["id"] and m["id"] not in read]
        parts = [part for message in messages for part in message.get("content") or ()]
        text = "\n\n".join(filter(None, map(_text_of, parts)))
        step = Step(text, usage=usage_from(run, "prompt_tokens", "completion_tokens"))
        if any(part.get("type") == "refusal" for part in parts):
            return replace(step, ending="refused")
        if run["status"] == "incomplete":
            return replace(step, ending="cut_off")
        calls: list[Call] = []
        for call in _wanted_calls(run):
            calls.append(
                requested_call(call["id"], call["function"].get("name"), call["function"].get("arguments"), calls)
            )
        native = {"thread": thread, "read": [message["id"] for message in messages], "calls": _wanted_calls(run)}
        return replace(step, calls=calls, native=native)


def _wanted_calls(run: Json) -> list[Json]:
    if run.get("status") != "requires_action":
        return []
    return list(run["required_action"]["submit_tool_outputs"]["tool_calls"])


def _text_of(part: Json) -> str:
    text: str = (part.get("text") or {}).get("value") or part.get("refusal") or ""
    for annotation in (part.get("text") or {}).get("annotations") or ():  # markers of files that are about to go
        text = text.replace(annotation.get("text") or "", "")
    return text
