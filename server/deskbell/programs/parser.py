"""A program's hooks into a run, and how they travel to the consumer."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deskbell.errors import DeskbellError
from deskbell.records import Json
from deskbell.records.functions import ToolCall

HOOKS = ("parse_response", "execute_functions", "status_update")
ATTRIBUTE_CHARACTERS = 1_000_000


class Parser:
    """Override any of the three methods. The consumer calls each on a fresh copy with the same attributes."""

    tools: Sequence[Json] = ()  # entries as in conf.json

    def parse_response(self, response: str) -> Any:
        """Turn the answer into the value that `wait` returns, which must be serialisable as JSON."""
        return response

    def execute_functions(self, name: str, arguments: Json, tool_call: ToolCall) -> Any:
        """Return the output of a validated call, or something empty to leave the call to `functions/`."""

    def status_update(
        self,
        status: str,
        run_id: str,
        thread_id: str,
        message: str | None = None,
        file_path: str | None = None,
        file_name: str | None = None,
        response: Any = None,
    ) -> Any:
        """Receive the run's status: `new`, then `waiting`, then `completed` or `error`."""


def pack(parser: Parser, file_path: str | None) -> Json:
    """Describe the parser as JSON, from which the consumer can make a copy of it."""
    if not isinstance(parser, Parser):
        raise DeskbellError(f"The parser must be an instance of a subclass of deskbell.Parser, not {parser!r}.")
    kind = type(parser)
    name = f"{kind.__module__}:{kind.__qualname__}"
    source = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if kind.__module__ == "__main__" or "<locals>" in name or source is None:
        raise DeskbellError(
            f"The consumer cannot import the parser {name}. Move the class to the top level of a module, "
            "such as parsers.py in the site's directory, and import it from there."
        )
    if any(vars(base).get("__slots__") for base in kind.__mro__):
        raise DeskbellError(f"The __slots__ of the parser {name} cannot travel to the consumer. Use plain attributes.")
    return {
        "class": name,
        "edited_at": Path(source).stat().st_mtime if Path(source).exists() else 0,
        "attributes": {key: _unchanged_by_json(name, key, value) for key, value in vars(parser).items()},
        "hooks": [hook for hook in HOOKS if getattr(kind, hook) is not getattr(Parser, hook)],
        "tools": _unchanged_by_json(name, "tools", list(parser.tools)),
        "file_path": file_path,
    }


def _unchanged_by_json(parser_name: str, key: str, value: Any) -> Any:
    try:
        written = json.dumps(value, allow_nan=False)
        if len(written) <= ATTRIBUTE_CHARACTERS and (copy := json.loads(written)) == value:
            return copy
    except (TypeError, ValueError, RecursionError):
        pass
    raise DeskbellError(
        f"The attribute {key} of the parser {parser_name} cannot travel to the consumer. Keep to 1 MB of text, "
        "numbers, lists and dicts with text keys: an id, say, instead of the object."
    )
