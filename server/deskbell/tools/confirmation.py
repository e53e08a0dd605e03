"""A call's arguments, spelt out for the person who approves it."""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from deskbell.records import Json
from deskbell.records.theme import Tool
from deskbell.tools.schemas import expand
from deskbell.tools.values import Calendar, typed_value

# Letters and marks that draw nothing. Other invisible characters are known by their category.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def describe_arguments(tool: Tool, arguments: Json, timezone: str = "UTC") -> list[Json]:
    """Return a `{label, value}` for every argument, so that a visitor approves exactly what will run.

    Where the value has a date, a time or a number, `parts` has it in pieces for the widget to format.
    """
    calendar, rows = Calendar.for_call(timezone, arguments), []
    for label, value, schemas in _labelled(arguments, expand([tool.parameters], tool.parameters), tool):
        lines = _lines(value, schemas, tool, calendar)
        text = "\n".join(line.text + line.value for line in lines)
        row: Json = {"label": label, "value": value if isinstance(value, bool) and text in ("true", "false") else text}
        if isinstance(row["value"], str) and any(line.typed for line in lines):
            pieces = [piece for line in lines for piece in ("\n", _bulleted(line.text), line.typed or line.value)]
            row["parts"] = [piece for piece in pieces[1:] if piece]
        rows.append(row)
    return rows


def _labelled(value: Json, schemas: list[Json], tool: Tool) -> Iterator[tuple[str, Any, list[Json]]]:
    rows = []
    for key, item in value.items():
        own = expand((schema.get("properties", {}).get(key) for schema in schemas), tool.parameters)
        words = re.sub(r"[_\s-]+|(?<=[a-z])(?=[A-Z])", " ", reveal_invisible(key)).strip().capitalize()
        title = next((schema["title"] for schema in own if schema.get("title") and not _is_choice(schema, own)), None)
        rows.append((key, reveal_invisible(title) if title else words, item, own))
    first_keys = {label: key for key, label, _, _ in reversed(rows)}
    ambiguous = {label for key, label, _, _ in rows if first_keys[label] != key or not label}
    for key, label, item, own in rows:
        yield (f'{label} ("{reveal_invisible(key)}")'.strip() if label in ambiguous else label), item, own


class _Line(NamedTuple):
    text: str  # indentation and label
    value: str = ""
    typed: Json | None = None


def _lines(value: object, schemas: list[Json], tool: Tool, calendar: Calendar) -> list[_Line]:
    if label := _choice_label(value, schemas):
        return [_Line("", label)]
    if isinstance(value, str):
        typed = typed_value(value, schemas, calendar)
        return [_Line("", reveal_invisible(line), typed) for line in value.split("\n")] if value else [_Line("", '""')]
    if not value or not isinstance(value, dict | list):
        return [_Line("", "—" if value is None else json.dumps(value), typed_value(value, schemas, calendar))]
    if isinstance(value, dict):
        parts = [(f"{label}:", item, own) for label, item, own in _labelled(value, schemas, tool)]
    else:
        own = expand((schema.get("items") for schema in schemas), tool.parameters)
        parts = [(f"{number}.", item, own) for number, item in enumerate(value, 1)]
    lines = []
    for label, item, own in parts:
        inner = _lines(item, own, tool, calendar)
        if isinstance(item, str) and len(inner) > 1:  # on one line, so that text cannot pose as a field
            inner = [_Line("", " ↵ ".join(line.value for line in inner))]
        if item and isinstance(item, dict | list):
            lines += [_Line(label), *(line._replace(text=f"  {line.text}") for line in inner)]
        else:
            lines.append(inner[0]._replace(text=f"{label} "))
    return lines


def _bulleted(label: str) -> str:
    """Replace a list item's number, which would read as part of a date or an amount behind it."""
    return re.sub(r"^( *)\d+\. $", r"\1• ", label)


def _is_choice(schema: Json, schemas: list[Json]) -> bool:
    """Tell whether a schema is one labelled value among several, whose title is then not the field's."""
    return schema is not schemas[0] and ("const" in schema or len(schema.get("enum", ())) == 1)


def _choice_label(value: object, schemas: list[Json]) -> str | None:
    """Find the `title` of the alternative that stands for this value, unless another value has the same one."""
    titles = {
        json.dumps(choices[0]): option["title"]
        for schema in schemas
        for option in (*schema.get("oneOf", ()), *schema.get("anyOf", ()))
        if isinstance(option, dict) and option.get("title")
        if len(choices := [option["const"]] if "const" in option else option.get("enum", ())) == 1
    }
    title = titles.get(json.dumps(value)) if titles else None
    return reveal_invisible(title) if title and list(titles.values()).count(title) == 1 else None


def reveal_invisible(text: str) -> str:
    """Replace each character that draws nothing with its code point, such as [U+200B]."""

    def is_hidden(character: str) -> bool:
        category = unicodedata.category(character)
        return category in ("Cc", "Cf", "Cs", "Co", "Cn", "Zl", "Zp") or bool(_BLANK.match(character))

    return "".join(f"[U+{ord(c):04X}]" if is_hidden(c) else c for c in text)
