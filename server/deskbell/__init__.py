"""deskbell: a self-hosted chatbot server for websites."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from deskbell.errors import DeskbellError, RunFailed, StillWaiting, ToolError
from deskbell.programs.parser import Parser
from deskbell.records.functions import Context, ToolCall, ToolResult

if TYPE_CHECKING:
    from deskbell.programs.asking import ask
    from deskbell.programs.handle import Restart, RunHandle
    from deskbell.web import create_app

__all__ = [
    "Context",
    "DeskbellError",
    "Parser",
    "Restart",
    "RunFailed",
    "RunHandle",
    "StillWaiting",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "ask",
    "create_app",
]

# Loaded on first use, so that a function file's `from deskbell import ToolError` costs next to nothing.
_HEAVY = {
    "ask": "deskbell.programs.asking",
    "create_app": "deskbell.web",
    "Restart": "deskbell.programs.handle",
    "RunHandle": "deskbell.programs.handle",
}


def __getattr__(name: str) -> Any:
    if name not in _HEAVY:
        raise AttributeError(f"module 'deskbell' has no attribute {name!r}")
    return getattr(import_module(_HEAVY[name]), name)
