"""Validation against OpenAI's published specification, when the test data is at hand."""

import json
import os
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.jsonschema import DRAFT202012

# The service sends null here, as the specification's own examples do.
ALSO_NULL = {"ListMessagesResponse": ("first_id", "last_id"), "ListRunsResponse": ("first_id", "last_id")}


def as_json_schema(node):
    """Spell out `nullable`, and loosen `oneOf`, whose branches overlap."""
    if isinstance(node, list):
        return [as_json_schema(child) for child in node]
    if not isinstance(node, dict):
        return node
    schema = {"anyOf" if key == "oneOf" else key: as_json_schema(child) for key, child in node.items()}
    return {"anyOf": [schema, {"type": "null"}]} if node.get("nullable") is True else schema


class Spec:
    def __init__(self, path):
        schemas = json.loads(path.read_bytes())["components"]["schemas"]
        for name, keys in ALSO_NULL.items():
            for key in keys:
                schemas[name]["properties"][key]["nullable"] = True
        schemas = as_json_schema(schemas)
        document = DRAFT202012.create_resource({"components": {"schemas": schemas}})
        self.registry = Registry().with_resource("urn:openai", document).crawl()
        # Going straight to an event's own schema is some fifty times quicker than trying each.
        names = [branch["$ref"].rpartition("/")[2] for branch in schemas["ResponseStreamEvent"]["anyOf"]]
        self.events = {schemas[name]["properties"]["type"]["enum"][0]: name for name in names}

    def fault(self, name, value):
        """Why `value` is not a `name`, or None."""
        if name == "ResponseStreamEvent":
            name = self.events.get(value.get("type"), name)
        schema = {"$ref": f"urn:openai#/components/schemas/{name}"}
        error = best_match(Draft202012Validator(schema, registry=self.registry).iter_errors(value))
        return error and f"Not a valid {name} at {error.json_path}: {error.message[-500:]}"


@cache
def load(directory):
    return Spec(Path(directory, "data/openai-spec/openapi.json"))


def from_environment():
    directory = os.environ.get("DESKBELL_TEST_DATA")
    return load(directory) if directory else None
