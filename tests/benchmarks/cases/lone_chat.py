"""Time to the first text of a lone chat, warm and after a rest, against calling the model directly."""

import asyncio

from ..client import ChatFailed, ask_deskbell, ask_model
from ..report import Comparison
from ..servers import deskbell, paced_model

TARGET = 1.05
IDLE_SECONDS = 30


async def run(repeats):
    with paced_model() as model, deskbell(model) as server:
        await ask_deskbell(server.url)  # the first chat since the start is neither warm nor idle
        yield await compare("First text of a lone chat, warm", model, server, 3 * repeats, rest=0)
        name = f"First text of a lone chat, after {IDLE_SECONDS} s idle"
        yield await compare(name, model, server, repeats, rest=IDLE_SECONDS)


async def compare(name, model, server, repeats, rest):
    """The two take turns, so that a busy spell of the machine falls on both."""
    ours, direct = [], []
    for _ in range(repeats):
        await asyncio.sleep(rest)
        answer, expected = await ask_deskbell(server.url), await ask_model(model.url)
        if answer.text != expected.text:
            raise ChatFailed(f"The answer is not the model's: {answer.text!r}")
        ours.append(answer.first_text * 1000)
        direct.append(expected.first_text * 1000)
    return Comparison(name, ours, "direct", direct, TARGET)
