"""A remote thread of the Assistants API, and the life of its runs."""

import asyncio
import time

from . import playback
from .chat import usage
from .rules import Refusal, check_keys, require
from .script import FAILURE, STREAM_FAULTS, Step, count_tokens, last_turn, new_id, tool_names

ACTIVE = ("queued", "in_progress", "requires_action", "cancelling")
RUN_NULLS = """required_action last_error started_at cancelled_at failed_at completed_at usage
    incomplete_details max_prompt_tokens"""


def record(prefix, kind, **fields):
    return {"id": prefix + new_id(), "object": kind, "created_at": int(time.time()), **fields}


def text_part(text):
    return {"type": "text", "text": {"value": text, "annotations": []}}


class Thread:
    def __init__(self, metadata):
        self.view = record("thread_", "thread", metadata=metadata or {}, tool_resources=None)
        self.id = self.view["id"]
        self.messages, self.runs = [], {}

    def require_idle(self):
        for name, run in self.runs.items():
            require(run.status not in ACTIVE, f"Thread {self.id} already has an active run {name}.")

    def add(self, role, content, **fields):
        nulls = "assistant_id run_id completed_at incomplete_at incomplete_details"
        message = record("msg_", "thread.message", thread_id=self.id, role=role, content=content)
        message |= dict.fromkeys(nulls.split()) | {"status": "completed", "attachments": [], "metadata": {}}
        self.messages.append(message | fields)
        return self.messages[-1]


class Run:
    def __init__(self, thread, assistant, body):
        self.thread, self.steps, self.outputs, self.task = thread, [], [], None
        self.view = record("run_", "thread.run", thread_id=thread.id, assistant_id=assistant["id"])
        instructions = body.get("instructions") or assistant["instructions"] or ""
        self.tools = assistant["tools"] if body.get("tools") is None else body["tools"]
        self.view |= dict.fromkeys(RUN_NULLS.split()) | {
            "status": "queued",
            "expires_at": self.view["created_at"] + 600,
            "model": body.get("model") or assistant["model"],
            "instructions": "\n".join(filter(None, [instructions, body.get("additional_instructions")])),
            "tools": self.tools[:20],  # all that the specification lets a run show
            "metadata": body.get("metadata") or {},
            "max_completion_tokens": body.get("max_completion_tokens"),
            "truncation_strategy": {"type": "auto"},
            "tool_choice": body.get("tool_choice") or "auto",
            "parallel_tool_calls": True,
            "response_format": "auto",
        }

    @property
    def status(self):
        return self.view["status"]

    def next_step(self, request_body, headers, messages, outputs):
        outputs = self.outputs + outputs
        contents = [message["content"] for message in messages]
        tokens = count_tokens(self.view["instructions"], contents, self.tools, outputs)
        text, _ = last_turn(messages)
        return Step("assistants", request_body, headers, text, outputs, tool_names(self.tools), tokens)

    def outputs_in_order(self, given):
        """Refuse anything but exactly one output for each call that waits."""
        require(self.status == "requires_action", f"Runs in status {self.status} do not accept tool outputs.")
        for output in given:
            check_keys(output, "", "tool_call_id output", "tool_outputs")
        wanted = [call["id"] for call in self.view["required_action"]["submit_tool_outputs"]["tool_calls"]]
        got = [output["tool_call_id"] for output in given]
        require(sorted(got) == sorted(wanted), f"Expected tool outputs for call_ids {wanted}, got {got}.")
        return [given[got.index(name)]["output"] for name in wanted]

    def start(self, step):
        self.steps.append(step)
        self.outputs = step.tool_outputs
        self.view |= {"status": "queued", "required_action": None}
        self.task = asyncio.create_task(self.work(step))

    async def work(self, step):
        reply = step.reply
        self.view |= {"status": "in_progress", "started_at": int(time.time())}
        await playback.think(step)
        if reply.pieces:
            refusal = {"type": "refusal", "refusal": reply.whole_text}
            content = [refusal if reply.refusal else text_part(reply.whole_text)]
            cut_short = reply.incomplete or reply.fault not in (None, "lost_reply")
            origin = {"run_id": self.view["id"], "assistant_id": self.view["assistant_id"]}
            self.thread.add("assistant", content, status="incomplete" if cut_short else "completed", **origin)
        if reply.fault in STREAM_FAULTS:
            self.end("failed", last_error={"code": reply.error_code or "server_error", "message": FAILURE})
        elif reply.fault in ("expired", "cancelled"):
            self.end(reply.fault)
        elif reply.incomplete:
            self.end("incomplete", incomplete_details={"reason": "max_completion_tokens"})
        elif reply.calls:
            calls = [step.tool_call(index) for index in range(len(reply.calls))]
            action = {"type": "submit_tool_outputs", "submit_tool_outputs": {"tool_calls": calls}}
            self.view |= {"status": "requires_action", "required_action": action}
        else:
            self.end("completed")

    def end(self, status, **fields):
        self.view |= {"status": status, "required_action": None, "expires_at": None, **fields}
        if f"{status}_at" in self.view:
            self.view[f"{status}_at"] = int(time.time())
        if self.steps[-1].reply.usage:
            prompt = sum(step.billed_input for step in self.steps)
            self.view["usage"] = usage(prompt, sum(step.billed_output for step in self.steps))

    def expire_if_due(self):
        if self.status in ACTIVE and time.time() > self.view["expires_at"]:
            self.task.cancel()
            self.end("expired")

    def interrupt(self):
        if self.task.cancel():
            self.steps[-1].disconnected = True

    def cancel(self):
        if self.status not in ACTIVE:
            raise Refusal(f"Cannot cancel run with status '{self.status}'.", violation=False)
        self.interrupt()
        self.view |= {"status": "cancelling", "required_action": None}
        asyncio.get_running_loop().call_soon(self.end, "cancelled")
