"""Time to the first text of a lone chat, warm and after a rest, against calling the model directly.
On the clock: connecting, and the request that sends the message and streams the answer.
Not on it: opening the conversation, which the widget does at the first keystroke."""

import asyncio
from contextlib import ExitStack

from ..load import SHORT, ask, first_texts
from ..report import Comparison, Figures
from ..servers import deskbell, model_for
from ..workload import VARIANTS

TARGET = 1.05
IDLE_SECONDS = 30


async def run(repeats, variants, scale):
    for variant in variants:
        with model_for(variant, SHORT) as model, deskbell(model, variant) as server:
            expected = (await ask(model)).text
            await ask(server)  # the first chat since the start is neither warm nor idle
            ours, direct = await first_texts([server, model], 2 * repeats, expected)
            yield Comparison(f"First text of a lone chat, warm{VARIANTS[variant]}", ours, "direct", direct, TARGET)
            if variant == "plain":
                answers = [(await ask(server, opened=False)).expect(expected) for _ in range(2 * repeats)]
                samples = {"deskbell": [answer.first_text * 1000 for answer in answers], "direct": direct}
                yield Figures("For information: with opening the conversation on the clock too", samples)
                yield await after_rest(model, repeats, IDLE_SECONDS * scale, expected)


async def after_rest(model, repeats, seconds, expected):
    """A server for each sample, so that one rest serves them all. The visitor's first keystroke is before it."""
    with ExitStack() as stack:
        servers = [stack.enter_context(deskbell(model)) for _ in range(repeats)]
        chats, ours, direct = [server.new_chat() for server in servers], [], []
        for server, chat in zip(servers, chats, strict=True):
            stack.callback(chat.close)
            await ask(server)
            await chat.open()
        await asyncio.sleep(seconds)
        for chat in chats:
            ours.append((await chat.ask()).expect(expected).first_text * 1000)
            direct.append((await ask(model)).first_text * 1000)
    return Comparison(f"First text of a lone chat, after {seconds:g} s idle", ours, "direct", direct, TARGET)
