"""Putting visitors on a server: one, or a crowd within a second."""

import asyncio
import json
import math
import resource
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from deskbell.records.run import RunOptions

from . import workload
from .client import ChatFailed, WidgetChat
from .servers import store_of

ARRIVAL_SECONDS = 1
OPENING_AT_ONCE = 20
TYPING_SECONDS = 0.1  # lets the work of opening end before the clock starts
SHORT = "--tokens=5"  # where only the first text counts, a short answer allows more samples


@dataclass
class Failure:
    error: Exception
    seconds: float


@dataclass
class Burst:
    outcomes: list  # an Answer or a Failure for each chat
    cpu_seconds: dict[str, float]
    megabytes: float

    @property
    def failures(self):
        return [outcome for outcome in self.outcomes if isinstance(outcome, Failure)]


def scaled(count, scale):
    return math.ceil(count * scale)


async def ask(server, opened=True):
    with closing(server.new_chat()) as chat:
        if opened:
            await open_all(server, [chat])
        return await chat.ask()


async def warm_up(servers, count=10):
    """Have several chats with each server, to reach every worker, and return the model's answer."""
    answers = await asyncio.gather(*(ask(server) for server in servers for _ in range(count)))
    return answers[0].text


async def first_texts(servers, repeats, expected):
    """Milliseconds for each server. They take turns, so that a busy spell of the machine falls on all."""
    turns = [[(await ask(server)).expect(expected).first_text * 1000 for server in servers] for _ in range(repeats)]
    return [list(samples) for samples in zip(*turns, strict=True)]


async def burst(server, model, count, expected):
    with many_files(), ExitStack() as stack:
        chats = [stack.enter_context(closing(server.new_chat())) for _ in range(count)]
        await open_all(server, chats)
        meters = {"server": server.cpu_seconds, "model": model.cpu_seconds, "client": time.process_time}
        before = {name: meter() for name, meter in meters.items()}
        arrivals = (arrive(chat, ARRIVAL_SECONDS * index / count) for index, chat in enumerate(chats))
        outcomes = await asyncio.gather(*arrivals)
        await asyncio.sleep(0.2)  # for work that a server does after the last byte
        used = {name: meter() - before[name] for name, meter in meters.items()}
        # Reading PSS stalls a process, so it waits until the clock has stopped; the visitors are still connected.
        megabytes = server.megabytes()
    return Burst([checked(outcome, expected) for outcome in outcomes], used, megabytes)


async def arrive(chat, delay):
    await asyncio.sleep(delay)
    start = time.perf_counter()
    try:
        return await chat.ask()
    except (ChatFailed, OSError) as error:
        return Failure(error, time.perf_counter() - start)


def checked(outcome, expected):
    try:
        return outcome if isinstance(outcome, Failure) else outcome.expect(expected)
    except ChatFailed as error:
        return Failure(error, outcome.recording.times[-1] - outcome.start)


async def open_all(server, chats):
    for first in range(0, len(chats), OPENING_AT_ONCE):
        await asyncio.gather(*(chat.open() for chat in chats[first : first + OPENING_AT_ONCE]))
    if server.chat is WidgetChat and (history := workload.history(server.variant)):
        with store_of(server.directory) as store, store.transaction():
            for chat in chats:
                add_history(store.database, chat.conversation["id"], history)
    await asyncio.sleep(TYPING_SECONDS)


def add_history(database, conversation_id, history):
    at, options = time.time() - 60, json.dumps(vars(RunOptions()))
    for question, answer in zip(history[::2], history[1::2], strict=True):
        run_id = f"run_{uuid.uuid4().hex}"
        database.execute(
            "INSERT INTO runs (id, conversation_id, queue, options, status, text, created_at, ended_at, counted_on) "
            "VALUES (?, ?, 'default', ?, 'completed', ?, ?, ?, ?)",
            *(run_id, conversation_id, options, answer["content"], at, at, time.strftime("%F", time.gmtime(at))),
        )
        database.execute_many(
            "INSERT INTO messages (conversation_id, run_id, role, text, created_at) VALUES (?, ?, ?, ?, ?)",
            [(conversation_id, run_id, role, m["content"], at) for role, m in (("visitor", question), ("bot", answer))],
        )


@contextmanager
def many_files():
    """Only for a while, as servers must start with the limit that their operator has."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
