"""The most tokens that a request can take."""

import base64
import hashlib
import json

from deskbell.errors import Refused
from deskbell.providers.step import Prompt, function_schema
from deskbell.records.conversation import Message
from deskbell.records.files import PDF
from deskbell.records.run import Usage
from deskbell.runs.job import Job
from deskbell.tools.host import Hosts, NoAnswer

# A token is at least a byte. These cover what servers wrap around the text, and what is not text.
REQUEST_TOKENS = 500
ITEM_TOKENS = 20
IMAGE_TOKENS = 40_000
PAGE_TOKENS = 4_000  # a PDF's pages go to the model as pictures too
ASSISTANT_TOOL_TOKENS = 32_000  # what file_search or code_interpreter may add
MEASURING_SECONDS = 30


def worst_usage(job: Job, prompt: Prompt) -> Usage:
    notes = job.run.notes
    fixed = [prompt.instructions, prompt.params, [function_schema(tool) for tool in prompt.tools], notes]
    tokens = REQUEST_TOKENS + _size(fixed) + sum(_message_tokens(job, message) for message in prompt.messages)
    tokens += ASSISTANT_TOOL_TOKENS * any(tool["type"] != "function" for tool in notes.get("tools", ()))
    return Usage(tokens, prompt.max_output_tokens)


def _message_tokens(job: Job, message: Message) -> int:
    calls = [(call.name, call.arguments, call.output) for call in message.calls]
    tokens = _size([message.full_text, message.native, calls]) + ITEM_TOKENS * (1 + 2 * len(calls))
    if (file := message.binary_file) is None:
        return tokens
    if file.media_type != PDF:
        return tokens + IMAGE_TOKENS
    if (key := hashlib.sha256(file.data).hexdigest()) not in job.pdf_tokens:
        job.pdf_tokens[key] = _pdf_tokens(job.engine.hosts, file.data)
    return tokens + job.pdf_tokens[key]


def _pdf_tokens(hosts: Hosts, data: bytes) -> int:
    """A PDF's size says nothing of its tokens, so it is read: in a process of its own, being a stranger's."""
    try:
        with hosts.private() as host:
            reply = host.request({"pdf": base64.b64encode(data).decode()}, MEASURING_SECONDS)
    except NoAnswer:
        raise Refused("file_too_large", f"A PDF could not be read within {MEASURING_SECONDS} seconds.") from None
    if "value" not in reply:  # broken or locked, and the model's server will find that too
        return IMAGE_TOKENS
    pages, text_bytes = reply["value"]
    return int(pages * PAGE_TOKENS + text_bytes)


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
