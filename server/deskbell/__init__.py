"""deskbell: a self-hosted chatbot server for websites."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deskbell.errors import DeskbellError, RunFailed, ToolError
from deskbell.records.functions import Context, ToolResult

if TYPE_CHECKING:
    from deskbell.web import create_app

__all__ = ["Context", "DeskbellError", "RunFailed", "ToolError", "ToolResult", "create_app"]

# Loaded on first use, so that a function file's `from deskbell import ToolError` costs next to nothing.
_HEAVY = {"create_app": "deskbell.web"}


def __getattr__(name: str) -> Any:
    if name not in _HEAVY:
        raise AttributeError(f"module 'deskbell' has no attribute {name!r}")
    return getattr(import_module(_HEAVY[name]), name)
