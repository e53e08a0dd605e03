"""Walks a JSON Schema without mistaking data, such as a property called `not`, for a keyword."""

from collections.abc import Iterator

from deskbell.records import Json
from deskbell.themes.report import Place

# Keywords whose schemas apply to the same value, and those that apply to a part of it or to nothing.
SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies")
_OTHER_VALUE = (
    *("properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "$defs", "definitions"),
)
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")


def slots(schema: Json) -> Iterator[tuple[Place, object]]:
    """Yield each value that stands where a subschema may, including `true` and `false`."""
    for keyword, value in schema.items():
        if keyword not in SAME_VALUE and keyword not in _OTHER_VALUE:
            continue
        found: list[tuple[Place, object]]
        if isinstance(value, list):
            found = [((keyword, index), item) for index, item in enumerate(value)]
        elif keyword in _BY_NAME and isinstance(value, dict):
            found = [((keyword, name), item) for name, item in value.items()]
        else:
            found = [((keyword,), value)]
        yield from found


def children(schema: Json) -> Iterator[tuple[Place, Json]]:
    return ((steps, item) for steps, item in slots(schema) if isinstance(item, dict))


def subschemas(schema: Json, place: Place) -> Iterator[tuple[Place, Json]]:
    yield place, schema
    for steps, child in children(schema):
        yield from subschemas(child, (*place, *steps))
