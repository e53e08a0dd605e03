"""Tools that deskbell serves itself, inside the consumer. To add one, write a module and list it here."""

from dataclasses import replace
from typing import Protocol

from deskbell import languages
from deskbell.records import Json
from deskbell.records.functions import ToolResult
from deskbell.records.theme import Theme, Tool
from deskbell.runs.built_in import handover, search
from deskbell.runs.calls import descriptions
from deskbell.runs.job import Job
from deskbell.site import Site


class BuiltIn(Protocol):
    NAME: str

    def declare(self, site: Site, theme: Theme) -> Tool | None:
        """Describe the tool for this theme, or return None if the theme has no use for it."""

    def run(self, job: Job, arguments: Json) -> ToolResult:
        """Carry out a call whose arguments have been validated. May raise ToolError."""


MODULES: tuple[BuiltIn, ...] = (search, handover)


def tools(site: Site, theme: Theme) -> dict[str, Tool]:
    """List the theme's built-in tools, except those that it replaces with a tool of the same name."""
    declared = (module.declare(site, theme) for module in MODULES if module.NAME not in theme.tools)
    labels = languages.texts(theme.visitor_language, "tools")
    return theme.switched({t.name: replace(t, is_built_in=True, **labels.get(t.name, {})) for t in declared if t})


def all_tools(site: Site, theme: Theme) -> dict[str, Tool]:
    return descriptions.as_last_found(site, theme) | tools(site, theme)


def run(job: Job, name: str, arguments: Json) -> ToolResult:
    return next(module for module in MODULES if name == module.NAME).run(job, arguments)
