"""The chat widget: its files, the pages that show it, and what it is told about a theme."""

from deskbell.web.widget.description import describe
from deskbell.web.widget.routes import blueprint

__all__ = ["blueprint", "describe"]
