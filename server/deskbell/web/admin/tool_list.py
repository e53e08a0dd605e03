"""The page that lists each theme's tools, with the function behind each and its faults."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from flask import Blueprint, render_template

from deskbell.errors import Fault, Refused
from deskbell.records import Json
from deskbell.records.theme import Theme, Tool
from deskbell.service.check import find_faults, theme_faults
from deskbell.site import Site
from deskbell.tools.finder import Function


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    required: bool
    description: str
    choices: list[str]


@dataclass(frozen=True)
class ToolView:
    tool: Tool
    function: Function | None
    parameters: list[Parameter]
    schema: str
    faults: list[Fault]


@dataclass(frozen=True)
class ThemeView:
    name: str
    serving: Theme | None
    is_broken: bool
    tools: list[ToolView]
    faults: list[Fault]  # those that belong to no tool


def add_routes(backend: Blueprint, site: Site) -> None:
    @backend.get("/tools")
    def tools() -> str:
        themes = [_theme_view(site, name) for name in site.themes.names()]
        shown = {str(fault) for theme in themes for fault in theme_faults(site, theme.name)}
        faults = find_faults(site)
        return render_template(
            "admin/tools.html",
            themes=themes,
            errors=sum(fault.severity == "error" for fault in faults),
            warnings=sum(fault.severity == "warning" for fault in faults),
            other_faults=[fault for fault in faults if str(fault) not in shown],
        )


def _theme_view(site: Site, name: str) -> ThemeView:
    try:
        serving = site.theme(name)
    except Refused:
        serving = None
    is_broken = any(fault.severity == "error" for fault in site.themes.faults(name))
    tools = serving.tools if serving else {}
    if is_broken:
        tools = site.themes.declared_tools(name) or tools
    faults, index = theme_faults(site, name), site.functions.scan()
    views = [
        ToolView(
            tool,
            index.find(tool.name),
            list(_parameters(tool.parameters)),
            json.dumps(tool.parameters, indent=2, ensure_ascii=False),
            [fault for fault in faults if fault.tool == tool.name],
        )
        for tool in tools.values()
    ]
    return ThemeView(name, serving, is_broken, views, [fault for fault in faults if fault.tool not in tools])


def _parameters(schema: Json) -> Iterator[Parameter]:
    """The top-level parameters. A broken theme's schema can be any JSON at all."""
    required = _list(schema.get("required"))
    for name, value in _object(schema.get("properties")).items():
        own = _object(value)
        definition = str(own.get("$ref", "")).removeprefix("#/$defs/")
        own = _object(_object(schema.get("$defs")).get(definition)) | own
        choices = [json.dumps(choice, ensure_ascii=False) for choice in _list(own.get("enum"))]
        description = str(own.get("description") or own.get("title") or "")
        yield Parameter(name, _kind(own), name in required, description, choices)


def _kind(schema: Json) -> str:
    if options := _list(schema.get("anyOf") or schema.get("oneOf")):
        return " or ".join(dict.fromkeys(_kind(_object(option)) for option in options))
    kind = schema.get("type") or str(schema.get("$ref", "any")).rpartition("/")[2]
    if kind == "array" and "items" in schema:
        return f"list of {_kind(_object(schema['items']))}"
    words = " or ".join(map(str, _list(kind) or [kind]))
    return f"{words} ({schema['format']})" if "format" in schema else words


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[object]:
    return value if isinstance(value, list) else []
