"""What OpenAI refuses on every API, though its published specification lets it pass."""

import re

UNSUPPORTED_IN_STRICT = {"allOf", "not", "if", "then", "else", "dependentRequired", "dependentSchemas"}
UNSUPPORTED_IN_STRICT |= {"uniqueItems", "propertyNames"}
STRICT_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}


class Refusal(Exception):
    """An HTTP error. It is a `violation` unless a correct client can meet it too."""

    def __init__(self, text, param=None, code=None, status=400, violation=True):
        super().__init__(text)
        self.status, self.violation = status, violation
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.body = {"error": {"message": text, "type": kind, "param": param, "code": code}}


def require(condition, text, param=None, code=None):
    if not condition:
        raise Refusal(text, param, code)


def check_keys(given, known, required="", at=""):
    """`known` and `required` are names separated by spaces."""
    require(isinstance(given, dict), f"Invalid type for '{at or 'body'}': expected an object.", at)
    prefix = f"{at}." if at else ""
    for name in sorted(given.keys() - {*known.split(), *required.split()}):
        raise Refusal(f"Unknown parameter: '{prefix}{name}'.", prefix + name, "unknown_parameter")
    for name in required.split():
        text = f"Missing required parameter: '{prefix}{name}'."
        require(given.get(name) is not None, text, prefix + name, "missing_required_parameter")


def check_name(name, at):
    legal = isinstance(name, str) and re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name)
    require(legal, f"Invalid '{at}': {name!r} does not match '^[a-zA-Z0-9_-]{{1,64}}$'.", at, "invalid_value")


def check_tools(tools, nested, limit=128):
    tools = tools or []
    text = f"Invalid 'tools': array too long. Expected at most {limit}, but got {len(tools)}."
    require(len(tools) <= limit, text, "tools", "array_above_max_length")
    for index, tool in enumerate(tools):
        at = f"tools[{index}]"
        require(tool.get("type"), f"Missing required parameter: '{at}.type'.", at)
        if tool["type"] != "function":
            continue
        known = "description parameters strict"
        if nested:
            check_keys(tool, "type", "function", at)
            tool, at = tool["function"], f"{at}.function"
        else:
            known += " type allowed_callers defer_loading output_schema"
        check_keys(tool, known, "name", at)
        check_name(tool["name"], f"{at}.name")
        if tool.get("strict") and tool.get("parameters") is not None:
            for fault in strict_faults(tool["parameters"]):
                text = f"Invalid schema for function '{tool['name']}': {fault}."
                raise Refusal(text, f"{at}.parameters", "invalid_function_parameters")


def subschemas(schema, depth=0):
    """Every schema in `schema`, with the number of objects around and including it."""
    if not isinstance(schema, dict):
        return
    depth += is_object(schema)
    yield schema, depth
    for child in (*schema.get("properties", {}).values(), *schema.get("anyOf", []), schema.get("items")):
        yield from subschemas(child, depth)
    for child in (*schema.get("$defs", {}).values(), *schema.get("definitions", {}).values()):
        yield from subschemas(child)


def is_object(schema):
    return "properties" in schema or "object" in schema.get("type", "")


def value_faults(schema):
    if schema.get("format", "date") not in STRICT_FORMATS:
        yield f"'{schema['format']}' is not a valid format"
    syntax = re.sub(r"\[.+?\]", "_", re.sub(r"\\.", "_", schema.get("pattern", "")))
    if any(opening in syntax for opening in ("(?=", "(?!", "(?<=", "(?<!")):
        yield "regex lookaround is not supported"
    words = [value for value in schema.get("enum", []) if isinstance(value, str)]
    if len(words) > 250 and len("".join(words)) > 15_000:
        yield "more than 15000 characters in an enum of more than 250 values"
    named = [child for key in ("properties", "$defs", "definitions") for child in schema.get(key, {}).values()]
    if any(isinstance(child, bool) for child in (*named, *schema.get("anyOf", []), schema.get("items"))):
        yield "a schema must be an object, not a boolean"


def strict_faults(root):
    if root.get("type") != "object" or "anyOf" in root:
        yield "the root must be of type 'object', without 'anyOf'"
    names, values, others = [], [], []
    for schema, depth in subschemas(root):
        properties = schema.get("properties", {})
        for keyword in UNSUPPORTED_IN_STRICT & schema.keys():
            yield f"'{keyword}' is not permitted"
        yield from value_faults(schema)
        if is_object(schema) and schema.get("additionalProperties") is not False:
            yield "'additionalProperties' is required to be supplied and to be false"
        for name in properties.keys() - set(schema.get("required", [])):
            yield f"'required' must include every key in properties. Missing '{name}'"
        if depth > 10:
            yield "more than 10 levels of nesting"
        names += properties
        values += schema.get("enum", [])
        others += [*schema.get("$defs", {}), schema.get("const", "")]
    if len(names) > 5000:
        yield "more than 5000 properties"
    if len(values) > 1000:
        yield "more than 1000 enum values"
    if sum(len(str(word)) for word in names + values + others) > 120_000:
        yield "more than 120000 characters of names and values"


def check_model(body, effort):
    require(body["model"], "You must provide a model parameter.", "model")
    too_long = len(body.get("safety_identifier") or "") > 64
    require(not too_long, "Invalid 'safety_identifier': longer than 64 characters.", "safety_identifier")
    if body["model"] == "gpt-6-luna":
        text = "Unsupported value: 'minimal' is not supported with this model."
        require(effort != "minimal", text, "reasoning.effort", "unsupported_value")
        text = "Unsupported parameter: 'temperature' is not supported with this model."
        allowed = effort == "none" or body.get("temperature") is None
        require(allowed, text, "temperature", "unsupported_parameter")
