"""OpenAI's ChatKit SDK as its quick start has it: FastAPI, the Agents SDK and a store in memory."""

import uuid
from collections import defaultdict
from datetime import datetime

import workload
from agents import Agent, Runner, function_tool, set_tracing_disabled
from chatkit.agents import AgentContext, simple_to_agent_input, stream_agent_response
from chatkit.server import ChatKitServer
from chatkit.store import Store
from chatkit.types import AssistantMessageItem, Page, ThreadMetadata, UserMessageItem
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

set_tracing_disabled(True)


@function_tool
async def get_events() -> str:
    """Lists events."""
    return workload.PROGRAMME


class MemoryStore(Store):
    def __init__(self):
        self.threads, self.items = {}, defaultdict(dict)

    async def load_thread(self, thread_id, context):
        return self.threads[thread_id]

    async def save_thread(self, thread, context):
        self.threads[thread.id] = thread

    async def load_thread_items(self, thread_id, after, limit, order, context):
        items = list(self.items[thread_id].values())[:: -1 if order == "desc" else 1]
        return Page(data=items[:limit], has_more=len(items) > limit)

    async def save_item(self, thread_id, item, context):
        self.items[thread_id][item.id] = item

    async def load_item(self, thread_id, item_id, context):
        return self.items[thread_id][item_id]

    async def unused(self, *arguments, **named):
        raise NotImplementedError("Answering a message does not need this.")

    add_thread_item = save_item
    load_threads = delete_thread = delete_thread_item = unused
    save_attachment = load_attachment = delete_attachment = unused


class Server(ChatKitServer):
    async def respond(self, thread, input_user_message, context):
        page = await self.store.load_thread_items(thread.id, None, 100, "asc", context)
        agent_context = AgentContext(thread=thread, store=self.store, request_context=context)
        result = Runner.run_streamed(agent, await simple_to_agent_input(page.data), context=agent_context)
        async for event in stream_agent_response(agent_context, result):
            yield event


tools = [get_events] if workload.tools(workload.own_variant()) else []
agent = Agent(name="Desk", model=workload.MODEL, instructions=workload.INSTRUCTIONS, tools=tools)
app, server = FastAPI(), Server(MemoryStore())


@app.get("/healthz")
async def health():
    return "ok"


@app.post("/chatkit")
async def chatkit(request: Request):
    return StreamingResponse(await server.process(await request.body(), {}), media_type="text/event-stream")


@app.post("/threads")
async def open_thread():
    """Not ChatKit's: lets the benchmark make a thread, with its history, before the clock starts."""
    thread = ThreadMetadata(id=uuid.uuid4().hex, created_at=datetime.now())
    await server.store.save_thread(thread, {})
    for message in workload.history(workload.own_variant()):
        common = {"id": uuid.uuid4().hex, "thread_id": thread.id, "created_at": datetime.now()}
        content = [{"text": message["content"]}]
        if message["role"] == "user":
            item = UserMessageItem(content=[{"type": "input_text", **content[0]}], inference_options={}, **common)
        else:
            item = AssistantMessageItem(content=content, **common)
        await server.store.save_item(thread.id, item, {})
    return {"id": thread.id}
