"""The Assistants API, polled rather than streamed: its routes, their rules and what they store."""

import asyncio
import email.policy
import json
import re

from . import http, playback
from .rules import Refusal, check_keys, check_tools, require
from .threads import Run, Thread, record, text_part

ASSISTANT_KEYS = """description instructions metadata name reasoning_effort response_format temperature
    tool_resources tools top_p"""
RUN_KEYS = """additional_instructions additional_messages instructions max_completion_tokens max_prompt_tokens
    metadata model parallel_tool_calls reasoning_effort response_format stream temperature tool_choice tools
    top_p truncation_strategy"""
ROUTES = (  # request, method that serves it, schema of the reply
    ("POST assistants", "create_assistant", "AssistantObject"),
    ("GET assistants/*", "get_assistant", "AssistantObject"),
    ("DELETE assistants/*", "delete_assistant", "DeleteAssistantResponse"),
    ("POST files", "create_file", "OpenAIFile"),
    ("GET files", "list_files", None),
    ("GET files/*", "get_file", "OpenAIFile"),
    ("DELETE files/*", "delete_file", "DeleteFileResponse"),
    ("POST threads", "create_thread", "ThreadObject"),
    ("GET threads/*", "get_thread", "ThreadObject"),
    ("DELETE threads/*", "delete_thread", "DeleteThreadResponse"),
    ("POST threads/*/messages", "create_message", "MessageObject"),
    ("GET threads/*/messages", "list_messages", "ListMessagesResponse"),
    ("POST threads/*/runs", "create_run", "RunObject"),
    ("GET threads/*/runs", "list_runs", "ListRunsResponse"),
    ("GET threads/*/runs/*", "get_run", "RunObject"),
    ("POST threads/*/runs/*/cancel", "cancel_run", "RunObject"),
    ("POST threads/*/runs/*/submit_tool_outputs", "submit_outputs", "RunObject"),
)


def route(request):
    for pattern, method, schema in ROUTES:
        expression = pattern.replace(" ", " /v1/").replace("*", "([^/]+)")
        if match := re.fullmatch(expression, f"{request.method} {request.path}"):
            return method, match.groups(), schema
    raise Refusal(f"Invalid URL ({request.method} {request.path}).", status=404)


def find(store, kind, name):
    if name not in store:
        raise Refusal(f"No {kind} found with id '{name}'.", status=404, violation=False)
    return store[name]


def page(records, query):
    records = list(records) if query.get("order") == "asc" else list(reversed(records))
    limit, names = int(query.get("limit", 20)), [each["id"] for each in records]
    require(1 <= limit <= 100, "Invalid 'limit': expected a value from 1 to 100.", "limit")
    start = names.index(query["after"]) + 1 if "after" in query else 0
    stop = names.index(query["before"]) if "before" in query else None
    rest = records[start:stop]
    data = rest[:limit]
    ends = {"first_id": data[0]["id"] if data else None, "last_id": data[-1]["id"] if data else None}
    return {"object": "list", "data": data, "has_more": len(rest) > limit, **ends}


def has_odd_arguments(reply):
    """Whether a run, or a list of them, shows a call scripted with null or missing arguments."""
    actions = filter(None, (run.get("required_action") for run in reply.get("data", [reply])))
    calls = (call for action in actions for call in action["submit_tool_outputs"]["tool_calls"])
    return any(call["function"].get("arguments") is None for call in calls)


class Assistants:
    def __init__(self, begin, admit, verify):
        self.begin, self.admit, self.verify = begin, admit, verify
        self.assistants, self.threads, self.files = {}, {}, {}

    def add(self, id, tools=(), instructions=None, model="scripted", **fields):
        plain = {"name": None, "description": None, "metadata": {}, "model": model}
        given = {"id": id, "tools": list(tools), "instructions": instructions, **fields}
        self.assistants[id] = record("", "assistant", **plain) | given
        return self.assistants[id]

    async def handle(self, request, transport):
        method, names, schema = route(request)
        is_beta = request.headers.get("openai-beta") == "assistants=v2"
        require(is_beta or "file" in method, "You must provide the header 'OpenAI-Beta: assistants=v2'.")
        reply = getattr(self, method)(request, *names)
        if isinstance(reply, tuple):
            reply = await self.take_step(transport, *reply)
        if reply is not None:
            if schema and not has_odd_arguments(reply):
                self.verify(schema, reply)
            transport.write(http.message(reply, headers={"openai-poll-after-ms": 10}))

    async def take_step(self, transport, run, step, messages):
        """Nothing is stored until the request is sure to be accepted, so that it can be retried."""
        self.begin(step)
        try:
            if await playback.answered_outright(step, transport):
                return None
        except asyncio.CancelledError:
            step.disconnected = True
            raise
        for message in messages:
            run.thread.add(**message)
        run.thread.runs[run.view["id"]] = run
        run.start(step)
        if step.reply.fault == "lost_reply":
            transport.close()
            return None
        return run.view

    def body(self, request, schema, known, required=""):
        body = json.loads(request.data or b"{}")
        check_keys(body, known, required)
        require(not body.get("stream"), "The scripted model does not stream Assistants runs.", "stream")
        check_tools(body.get("tools"), nested=True, limit=20 if schema == "CreateRunRequest" else 128)
        self.admit(schema, body)
        return body

    def create_assistant(self, request):
        body = self.body(request, "CreateAssistantRequest", ASSISTANT_KEYS, "model")
        return self.add(record("asst_", "assistant")["id"], **body)

    def get_assistant(self, request, name):
        return find(self.assistants, "assistant", name)

    def delete_assistant(self, request, name):
        del self.assistants[self.get_assistant(request, name)["id"]]
        return {"id": name, "object": "assistant.deleted", "deleted": True}

    def create_file(self, request):
        head = f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode()
        form = email.message_from_bytes(head + request.data, policy=email.policy.HTTP)
        parts = {part.get_param("name", header="content-disposition"): part for part in form.iter_parts()}
        check_keys(parts, "expires_after[anchor] expires_after[seconds]", "file purpose")
        content, filename = parts["file"].get_payload(decode=True), parts["file"].get_filename()
        purpose = parts["purpose"].get_payload()
        self.admit("CreateFileRequest", {"file": filename, "purpose": purpose})
        require(content, "File is empty.", "file")
        view = record("file-", "file", bytes=len(content), filename=filename, purpose=purpose)
        self.files[view["id"]] = view | {"status": "processed", "content": content}
        return self.get_file(request, view["id"])

    def get_file(self, request, name):
        return {key: value for key, value in find(self.files, "file", name).items() if key != "content"}

    def list_files(self, request):
        return page([self.get_file(request, name) for name in self.files], request.query)

    def delete_file(self, request, name):
        del self.files[self.get_file(request, name)["id"]]
        return {"id": name, "object": "file", "deleted": True}

    def checked_message(self, given):
        """A message as a request gives it, in the form that a thread stores."""
        check_keys(given, "attachments metadata", "role content")
        require(given["role"] in ("user", "assistant"), f"Invalid role '{given['role']}'.", "role")
        content, attachments = given["content"], given.get("attachments") or []
        require(content, "Message content must be non-empty.", "content")
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for used in attachments + [part["image_file"] for part in parts if part["type"] == "image_file"]:
            require(used["file_id"] in self.files, f"No file found with id '{used['file_id']}'.")
        content = [text_part(part["text"]) if part["type"] == "text" else part for part in parts]
        return given | {"content": content, "attachments": attachments}

    def thread(self, name):
        thread = find(self.threads, "thread", name)
        for run in thread.runs.values():
            run.expire_if_due()
        return thread

    def create_thread(self, request):
        body = self.body(request, "CreateThreadRequest", "messages metadata tool_resources")
        thread = Thread(body.get("metadata"))
        for message in body.get("messages", []):
            thread.add(**self.checked_message(message))
        self.threads[thread.id] = thread
        return thread.view

    def get_thread(self, request, name):
        return self.thread(name).view

    def delete_thread(self, request, name):
        for run in self.thread(name).runs.values():
            run.interrupt()
        del self.threads[name]
        return {"id": name, "object": "thread.deleted", "deleted": True}

    def create_message(self, request, name):
        thread = self.thread(name)
        thread.require_idle()
        body = self.body(request, "CreateMessageRequest", "attachments metadata", "role content")
        return thread.add(**self.checked_message(body))

    def list_messages(self, request, name):
        run_id = request.query.get("run_id")
        return page([m for m in self.thread(name).messages if run_id in (None, m["run_id"])], request.query)

    def create_run(self, request, name):
        thread = self.thread(name)
        thread.require_idle()
        body = self.body(request, "CreateRunRequest", RUN_KEYS, "assistant_id")
        run = Run(thread, self.get_assistant(request, body["assistant_id"]), body)
        added = [self.checked_message(message) for message in body.get("additional_messages") or []]
        return run, run.next_step(body, request.headers, thread.messages + added, []), added

    def list_runs(self, request, name):
        return page([run.view for run in self.thread(name).runs.values()], request.query)

    def get_run(self, request, name, run_id):
        return find(self.thread(name).runs, "run", run_id).view

    def cancel_run(self, request, name, run_id):
        run = find(self.thread(name).runs, "run", run_id)
        run.cancel()
        return run.view

    def submit_outputs(self, request, name, run_id):
        run = find(self.thread(name).runs, "run", run_id)
        body = self.body(request, "SubmitToolOutputsRunRequest", "stream", "tool_outputs")
        outputs = run.outputs_in_order(body["tool_outputs"])
        return run, run.next_step(body, request.headers, run.thread.messages, outputs), []
