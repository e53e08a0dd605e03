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
    """Return the top-level fields for every Responses or Chat request to the local server.

    After a tool's result, a small model tends to answer in the result's language. So it is reminded of the question's
    language, or of `language` if the question does not show one.
    """
    reminder = languages.texts(guess_language(question, language), "answers").get("demo_prompt", "")
    return {
        "temperature": 0,
        "parallel_tool_calls": False,
        "chat_template_kwargs": {"examples": list(examples), "language_reminder": reminder},
    }


def chat_template(model: Path) -> str:
    """Return one of our templates, or "" if the model's own can present tools."""
    # This searches the bytes, because gguf's reader would spend seconds on the vocabulary at every start.
    with model.open("rb") as file:
        head = file.read(METADATA_BYTES)
    own = _text_field(head, b"tokenizer.chat_template")
    if _text_field(head, b"general.architecture") == b"granite" and b"tool_calls" not in own:
        name = "granite"  # with its own template, Granite 3 sees the tools but never calls one
    elif b"tools" not in own:
        name = "chatml"
    else:
        return ""
    return files("deskbell.local_model").joinpath(f"{name}.jinja").read_text(encoding="utf-8")


def _text_field(head: bytes, key: bytes) -> bytes:
    value = head.partition(struct.pack("<Q", len(key)) + key + struct.pack("<I", GGUF_STRING))[2]
    return value[8 : 8 + int.from_bytes(value[:8], "little")]
