"""deskbell: a self-hosted chatbot server for websites."""

from deskbell.errors import DeskbellError, RunFailed, ToolError
from deskbell.records.functions import Context, ToolResult

__all__ = ["Context", "DeskbellError", "RunFailed", "ToolError", "ToolResult"]
