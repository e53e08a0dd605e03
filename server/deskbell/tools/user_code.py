"""Calling the site's own code. Runs only inside the function host."""

import dataclasses
import importlib
import json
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
from deskbell.records.functions import Context, ToolResult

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
    function = getattr(importlib.import_module(f"{PACKAGE}.{request['module']}"), request["function"])
    extra = [_context(request["context"])] if request["takes_context"] else []
    return _result(_finished(function(request["arguments"], *extra)))


def within_limit(text: str) -> str:
    if len(text) <= OUTPUT_CHARACTERS:
        return text
    return f"{text[:OUTPUT_CHARACTERS]}\n[Cut: only {OUTPUT_CHARACTERS} of {len(text)} characters are shown.]"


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


def _result(value: Any) -> Json:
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
    raise TypeError(f"The function returned {type(value).__name__}. Return text, a dict, a list or a ToolResult.")


def _shown(items: Iterable[Json], keys: tuple[str, ...]) -> list[Json]:
    """Only known keys reach the visitor, as text, and only links that are safe to follow."""
    kept = [{key: str(item[key])[:SHOWN_CHARACTERS] for key in keys if item.get(key)} for item in items]
    for item in kept:
        if not item.get("url", "").lower().startswith(("https://", "http://", "mailto:", "tel:", "/")):
            item.pop("url", None)
    return kept[:SHOWN_ITEMS]
