"""Spells out the arguments that a call leaves to its schema's defaults."""

from typing import Any

from deskbell.records import Json
from deskbell.tools.schemas import expand


def with_defaults(arguments: Any, parameters: Json) -> Any:
    """Copy the arguments, with the `default` of each property that they leave out, at every depth."""
    return _filled(arguments, [parameters], parameters)


def _filled(value: Any, schemas: list[Any], root: Json) -> Any:
    if not isinstance(value, dict | list):
        return value
    schemas = expand(schemas, root)
    if isinstance(value, list):
        return [_filled(item, [schema.get("items") for schema in schemas], root) for item in value]
    every = [schema.get("properties", {}) for schema in schemas]
    parts = (part for properties in every for part in properties.items())
    defaults = {name: part["default"] for name, part in parts if isinstance(part, dict) and "default" in part}
    return defaults | {name: _filled(item, [it.get(name) for it in every], root) for name, item in value.items()}
