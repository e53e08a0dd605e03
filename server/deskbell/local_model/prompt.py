"""What the local model is shown, and how it is asked."""

import struct
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from deskbell.records import Json

CONTEXT_TOKENS = 4096
METADATA_BYTES = 32 * 2**20  # several times what the largest vocabularies take


def request_params(examples: Sequence[Json]) -> Json:
    """Top-level fields for every Responses or Chat request to the local server."""
    return {
        "temperature": 0,
        "parallel_tool_calls": False,
        "chat_template_kwargs": {"examples": list(examples)},
    }


def chat_template(model: Path) -> str:
    """Our template, or nothing if the model's own can present tools."""
    if b"tools" in _own_template(model):
        return ""
    return files("deskbell.local_model").joinpath("template.jinja").read_text(encoding="utf-8")


def _own_template(model: Path) -> bytes:
    # Looked up directly: gguf's reader would spend seconds on the vocabulary at every start.
    key, string_type = b"tokenizer.chat_template", 8
    with model.open("rb") as file:
        head = file.read(METADATA_BYTES)
    value = head.partition(struct.pack("<Q", len(key)) + key + struct.pack("<I", string_type))[2]
    return value[8 : 8 + int.from_bytes(value[:8], "little")]
