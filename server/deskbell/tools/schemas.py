"""Follows a schema's references and combinations."""

from collections.abc import Iterable
from contextlib import suppress

from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from deskbell.records import Json


def expand(schemas: Iterable[object], root: Json) -> list[Json]:
    """List the schemas, and all that they refer to or are combined from, nearest first."""
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
    found: dict[int, Json] = {}
    pending = list(schemas)
    for schema in pending:
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            if "$ref" in schema:
                with suppress(Unresolvable):
                    pending.append(resolver.lookup(schema["$ref"]).contents)
            pending += [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ())]
    return list(found.values())
