"""What the local model is shown, and how it is asked."""

import struct
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from deskbell.records import Json

CONTEXT_TOKENS = 4096
GGUF_STRING = 8
METADATA_BYTES = 32 * 2**20  # several times what the largest vocabularies take


def request_params(examples: Sequence[Json]) -> Json:
    """Top-level fields for every Responses or Chat request to the local server."""
    return {
        "temperature": 0,
        "parallel_tool_calls": False,
        "chat_template_kwargs": {"examples": list(examples)},
    }


def chat_template(model: Path) -> str:
    """Choose one of our templates, or none if the model's own can show it its earlier calls."""
    # Looked up directly: gguf's reader would spend seconds on the vocabulary at every start.
    with model.open("rb") as file:
        head = file.read(METADATA_BYTES)
    if b"tool_calls" in _text_field(head, b"tokenizer.chat_template"):
        return ""
    name = "granite" if _text_field(head, b"general.architecture") == b"granite" else "chatml"
    return files("deskbell.local_model").joinpath(f"{name}.jinja").read_text(encoding="utf-8")


def _text_field(head: bytes, key: bytes) -> bytes:
    value = head.partition(struct.pack("<Q", len(key)) + key + struct.pack("<I", GGUF_STRING))[2]
    return value[8 : 8 + int.from_bytes(value[:8], "little")]
