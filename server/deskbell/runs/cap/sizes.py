"""The most tokens that each part of a prompt can take."""

import base64
import functools
import hashlib
import threading
from collections.abc import Sequence

from deskbell.errors import Refused
from deskbell.providers.step import Prompt, function_schema
from deskbell.records.conversation import Message
from deskbell.records.files import PDF, TEXT, File
from deskbell.runs.cap.habits import Part
from deskbell.tools.host import HostPool, NoAnswer

# These cover what servers wrap around the text, and what is not text.
REQUEST_TOKENS = 100
TOOL_PROMPT_TOKENS = 400
ITEM_TOKENS = 10
IMAGE_TOKENS = 40_000
PAGE_TOKENS = 4_000  # a PDF's pages go to the model as pictures too
MEASURING_SECONDS = 30
MEASURED_AT_ONCE = 2


class Sizes:
    def __init__(self, hosts: HostPool) -> None:
        self._hosts = hosts
        self._measuring = threading.Semaphore(MEASURED_AT_ONCE)
        self._measured = functools.lru_cache(maxsize=1024)(lambda digest: list[int]())  # keeps no file in memory

    def of_prompt(self, prompt: Prompt, preset_tokens: int) -> list[Part]:
        fixed = [prompt.instructions, prompt.params, prompt.may_call, list(map(function_schema, prompt.tools))]
        parts = [Part.after([], fixed, REQUEST_TOKENS + TOOL_PROMPT_TOKENS * bool(prompt.tools) + preset_tokens)]
        for message in prompt.messages:
            parts.append(self.of_message(parts, message))
            for call in message.calls:
                parts.append(Part.after(parts, call.output, ITEM_TOKENS + len(call.model_id)))
        return parts

    def of_message(self, earlier: Sequence[Part], message: Message) -> Part:
        file = message.binary_file
        calls = [(call.model_id, call.name, call.arguments) for call in message.calls]
        content = [message.full_text, *filter(None, [calls, message.native, file and _digest(file)])]
        return Part.after(earlier, content, ITEM_TOKENS * (1 + len(calls)) + (self.of_file(file) if file else 0))

    def of_file(self, file: File) -> int:
        if file.media_type != PDF:
            return len(file.data) if file.media_type == TEXT else IMAGE_TOKENS
        if not (measured := self._measured(_digest(file))):
            measured.append(self._measure_pdf(file.data))
        return measured[0]

    def _measure_pdf(self, data: bytes) -> int:
        """Bound a PDF's tokens by reading it. That happens in a process of its own, since a stranger sent the file."""
        try:
            with self._measuring, self._hosts.private() as host:
                reply = host.request({"pdf": base64.b64encode(data).decode()}, MEASURING_SECONDS)
        except NoAnswer:
            raise Refused("file_too_large", f"A PDF could not be read within {MEASURING_SECONDS} seconds.") from None
        if "value" not in reply:  # broken or locked, and the model's server will find that too
            return IMAGE_TOKENS
        pages, text_bytes = reply["value"]
        return int(pages * PAGE_TOKENS + text_bytes)


def _digest(file: File) -> str:
    return hashlib.sha256(file.data).hexdigest()
