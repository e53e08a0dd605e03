"""Calling the site's own code. Runs only inside the function host."""

import copy
import dataclasses
import importlib
import json
import pkgutil
import sys
import types
from collections.abc import Awaitable, Iterable
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from deskbell.records import Json
from deskbell.records.functions import Context, ToolCall, ToolResult

PACKAGE = "deskbell_site_functions"
OUTPUT_CHARACTERS = 20_000
SHOWN_ITEMS = 12
SHOWN_CHARACTERS = 1_000


def make_importable() -> None:
    """Load functions/ as a private package: relative imports work, and its files shadow no module."""
    package = types.ModuleType(PACKAGE)
    package.__path__ = [str(Path.cwd() / "functions")]
    sys.modules[PACKAGE] = package
    # Cached bytecode would hide an edit that keeps a file's size within the same second.
    sys.dont_write_bytecode = True


def perform(request: Json) -> Any:
    if "pdf" in request:
        from deskbell.tools import pdf

        return pdf.measure(request["pdf"])
    if request.get("hook") == "import":
        _parser(request["parser"])
        return None
    if "hook" in request:
        hook = getattr(_parser(request["parser"]), request["hook"])
        value = _finished(hook(*request["arguments"], **request["keywords"]))
        # status_update may return anything, such as the row it wrote.
        return json.loads(json.dumps(value, default=_as_json)) if request["hook"] == "parse_response" else None
    if request["parser"] and (output := _parser_output(request)) is not None:
        return as_output(output)
    if request["module"] is None:
        raise LookupError(f"Neither the parser's execute_functions nor functions/ serves {request['call']['name']}.")
    function = getattr(importlib.import_module(f"{PACKAGE}.{request['module']}"), request["function"])
    extra = [_context(request["context"])] if request["takes_context"] else []
    return as_output(_finished(function(request["arguments"], *extra)))


def within_limit(text: str) -> str:
    if len(text) <= OUTPUT_CHARACTERS:
        return text
    return f"{text[:OUTPUT_CHARACTERS]}\n[Cut: only {OUTPUT_CHARACTERS} of {len(text)} characters are shown.]"


def _parser(packed: Json) -> Any:
    if (site_dir := str(Path.cwd())) not in sys.path:
        sys.path.append(site_dir)
    importlib.invalidate_caches()
    try:
        kind = pkgutil.resolve_name(packed["class"])
    except ImportError as error:
        error.add_note(f"Put the parser's module in {site_dir}, or on the consumer's PYTHONPATH.")
        raise
    parser = kind.__new__(kind)
    vars(parser).update(packed["attributes"])
    return parser


def _parser_output(request: Json) -> Any:
    """None if the parser leaves the call to the function directory."""
    call = ToolCall(**request["call"], arguments=copy.deepcopy(request["arguments"]))
    output = _finished(_parser(request["parser"]).execute_functions(call.name, call.arguments, call))
    if isinstance(output, dict) and "output" in output and output.keys() <= {"tool_call_id", "output"}:
        return "" if output["output"] is None else output["output"]
    return None if isinstance(output, str | list | tuple | dict) and not output else output


def _context(values: Json) -> Context:
    data_dir = Path(values.pop("data_dir"))
    data_dir.mkdir(mode=0o700, exist_ok=True)
    now = datetime.now(ZoneInfo(values.pop("timezone")))
    return Context(**values, now=now, data_dir=data_dir)


def _finished(value: Any) -> Any:
    if not isinstance(value, Awaitable):
        return value
    import asyncio  # slow to import, and most functions are plain

    async def wait() -> Any:
        return await value

    return asyncio.run(wait())


def as_output(value: Any) -> Json:
    result = value if isinstance(value, ToolResult) else ToolResult(value)
    shown = {
        "cards": _shown(result.cards, ("title", "subtitle", "text", "url")),
        "sources": _shown(result.sources, ("title", "url")),
    }
    return {"text": within_limit(_text(result.text)), "shown": {k: v for k, v in shown.items() if v}}


def _text(value: Any) -> str:
    if value is None:
        return "The function finished and returned nothing."
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=_as_json)


def _as_json(value: Any) -> Any:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(f"It returned {type(value).__name__}. Return text, a dict, a list or, from a tool, a ToolResult.")


def _shown(items: Iterable[Json], keys: tuple[str, ...]) -> list[Json]:
    """Only known keys reach the visitor, as text, and only links that are safe to follow."""
    kept = [{key: str(item[key])[:SHOWN_CHARACTERS] for key in keys if item.get(key)} for item in items]
    for item in kept:
        if not item.get("url", "").lower().startswith(("https://", "http://", "mailto:", "tel:", "/")):
            item.pop("url", None)
    return kept[:SHOWN_ITEMS]
