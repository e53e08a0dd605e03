"""What every server is asked to do. The peers import this from their own environments, so it needs no package."""

import os

MODEL = "scripted"
INSTRUCTIONS = "Answer the visitors of a cultural centre."
QUESTION = "What is on this weekend?"
PROGRAMME = "Jazz on Saturday at eight."
TOOL = {"name": "get_events", "description": "Lists events.", "parameters": {"type": "object", "properties": {}}}
EARLIER_ANSWER = " ".join(f"word{index}" for index in range(101))
VARIANTS = {"plain": "", "tool": ", with a tool round trip", "history": ", with a 40-item history"}


def own_variant():
    """The variant that this peer was started for."""
    return os.environ["BENCHMARK_VARIANT"]


def tools(variant):
    return [{"type": "function", **TOOL}] if variant == "tool" else []


def history(variant):
    turn = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": EARLIER_ANSWER}]
    return turn * 20 if variant == "history" else []


def request(variant, items):
    return {"model": MODEL, "instructions": INSTRUCTIONS, "input": items, "tools": tools(variant), "stream": True}


def answered(call):
    """The items that carry a call and its result back to the model."""
    return [call, {"type": "function_call_output", "call_id": call["call_id"], "output": PROGRAMME}]
