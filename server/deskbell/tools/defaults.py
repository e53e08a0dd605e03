"""Spells out the arguments that a call leaves to its schema's defaults."""

from contextlib import suppress
from typing import Any

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from deskbell.records import Json


def with_defaults(arguments: Any, parameters: Json) -> Any:
    """Copy the arguments, with the `default` of each property that they leave out, at every depth."""
    return _filled(arguments, [parameters], parameters)


def _filled(value: Any, schemas: list[Any], root: Json) -> Any:
    if not isinstance(value, dict | list):
        return value
    schemas = _applying(schemas, root)
    if isinstance(value, list):
        return [_filled(item, [schema.get("items") for schema in schemas], root) for item in value]
    every = [schema.get("properties", {}) for schema in schemas]
    parts = (part for properties in every for part in properties.items())
    defaults = {name: part["default"] for name, part in parts if isinstance(part, dict) and "default" in part}
    return defaults | {name: _filled(item, [it.get(name) for it in every], root) for name, item in value.items()}


def _applying(schemas: list[Any], root: Json) -> list[Json]:
    """List the schemas, and those that they refer to or are combined from."""
    found = [schema for schema in schemas if isinstance(schema, dict)]
    for schema in found:
        parts = [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ())]
        if "$ref" in schema:
            with suppress(Unresolvable):
                resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
                parts.append(resolver.lookup(schema["$ref"]).contents)
        found += [part for part in parts if isinstance(part, dict) and not any(part is seen for seen in found)]
    return found
