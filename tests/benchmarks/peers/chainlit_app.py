"""Chainlit as its streaming guide has it: the history in the user's session, and a message a token."""

import chainlit as cl
import workload
from openai import AsyncOpenAI

client = AsyncOpenAI()


@cl.on_chat_start
async def start():
    cl.user_session.set("history", workload.history(workload.own_variant()))


@cl.step(type="tool")
async def get_events(call):
    return workload.answered(call)


@cl.on_message
async def answer(message):
    items, reply = cl.user_session.get("history"), cl.Message(content="")
    items.append({"role": "user", "content": message.content})
    while True:
        results = []
        async for event in await client.responses.create(**workload.request(workload.own_variant(), items)):
            if event.type == "response.output_text.delta":
                await reply.stream_token(event.delta)
            elif event.type == "response.output_item.done" and event.item.type == "function_call":
                results += await get_events(event.item.to_dict())
        if not results:
            break
        items += results
    items.append({"role": "assistant", "content": reply.content})
    await reply.send()
