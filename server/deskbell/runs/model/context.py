"""Fits a prompt into a model's context. Tokens are estimated here, since each model has its own tokenizer."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from deskbell.providers.faults import ModelFault
from deskbell.providers.step import Prompt, function_schema
from deskbell.records.conversation import Message
from deskbell.runs.model.history import turns

# This errs on the high side for prose in any script, and for JSON.
TOKEN = re.compile(rb"[A-Za-z]{1,4}|[\x80-\xff]{1,2}|[!-/:-@\[-`{-~]{1,2}|[0-9\n]")
TEMPLATE_TOKENS = 150
MESSAGE_TOKENS = 8
FILE_TOKENS = 1500
OVERESTIMATE = 1.3
SHORTEST_OUTPUT = 200  # characters
CUT = "\n[The rest is left out, since it is too long.]"


def estimate(prompt: Prompt) -> int:
    return _fixed_tokens(prompt) + _turn_tokens(prompt.messages) + prompt.max_output_tokens


def fit(prompt: Prompt, context_tokens: int) -> Prompt:
    """Leave room for the answer, then drop the oldest turns, then shorten the last turn's tool outputs."""
    output = min(prompt.max_output_tokens, context_tokens // (2 if prompt.limit_name else 4))
    fixed, (*earlier, current) = _fixed_tokens(prompt), turns(prompt.messages)
    room = context_tokens - output - fixed
    longest = max((len(call.output) for message in current for call in message.calls), default=0)
    kept = current
    while (tokens := _turn_tokens(kept)) > room and longest > SHORTEST_OUTPUT:
        longest = longest * 4 // 5
        kept = [_shortened(message, longest) for message in current]
    if fixed + tokens > context_tokens * OVERESTIMATE:  # some servers would cut it in silence, and answer wrongly
        raise ModelFault("context", f"About {fixed + tokens:,} tokens do not fit a context of {context_tokens:,}.")
    for turn in reversed(earlier):
        if (tokens := tokens + _turn_tokens(turn)) > room:
            break
        kept = turn + kept
    return replace(prompt, messages=kept, max_output_tokens=output)


def _shortened(message: Message, longest: int) -> Message:
    calls = (replace(it, output=it.output[:longest] + CUT) if len(it.output) > longest else it for it in message.calls)
    return replace(message, calls=tuple(calls))


def _fixed_tokens(prompt: Prompt) -> int:
    tools = json.dumps(list(map(function_schema, prompt.tools)), ensure_ascii=False)
    return TEMPLATE_TOKENS + _tokens(prompt.instructions) + _tokens(tools)


def _turn_tokens(messages: Sequence[Message]) -> int:
    texts = [message.full_text for message in messages]
    texts += [text for message in messages for call in message.calls for text in (call.arguments, call.output)]
    files = sum(1 for message in messages if message.binary_file)
    return sum(map(_tokens, texts)) + MESSAGE_TOKENS * len(texts) + FILE_TOKENS * files


def _tokens(text: str) -> int:
    return TOKEN.subn(b"", text.encode(errors="replace"))[1]
