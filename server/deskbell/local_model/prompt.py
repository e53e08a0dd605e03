"""What the local model is shown, and how it is asked."""

import struct
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from deskbell import languages
from deskbell.languages.guessing import guess_language
from deskbell.records import Json

CONTEXT_TOKENS = 4096
GGUF_STRING = 8
METADATA_BYTES = 32 * 2**20  # several times what the largest vocabularies take


def request_params(examples: Sequence[Json], question: str = "", language: str = "en") -> Json:
    """Give the top-level fields for every Responses or Chat request to the local server.

    After a tool's result, a small model falls into the result's language. So it is told the question's, in that
    language; `language` stands in where the question does not show it.
    """
    reminder = languages.texts(guess_language(question, language), "answers").get("demo_prompt", "")
    return {
        "temperature": 0,
        "parallel_tool_calls": False,
        "chat_template_kwargs": {"examples": list(examples), "language_reminder": reminder},
    }


def chat_template(model: Path) -> str:
    """Choose one of our templates, or none if the model's own can present tools."""
    # Looked up directly: gguf's reader would spend seconds on the vocabulary at every start.
    with model.open("rb") as file:
        head = file.read(METADATA_BYTES)
    own = _text_field(head, b"tokenizer.chat_template")
    if _text_field(head, b"general.architecture") == b"granite" and b"tool_calls" not in own:
        name = "granite"  # Granite 3's own lists the tools, but never gets a call
    elif b"tools" not in own:
        name = "chatml"
    else:
        return ""
    return files("deskbell.local_model").joinpath(f"{name}.jinja").read_text(encoding="utf-8")


def _text_field(head: bytes, key: bytes) -> bytes:
    value = head.partition(struct.pack("<Q", len(key)) + key + struct.pack("<I", GGUF_STRING))[2]
    return value[8 : 8 + int.from_bytes(value[:8], "little")]
