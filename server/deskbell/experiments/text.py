"""Filling templates, and reading JSON out of answers."""

import json
import re
from collections.abc import Callable
from typing import Any

from deskbell.records import Json

PLACEHOLDER = re.compile(r"\$\{([^{}\n]+)\}")
NAME = re.compile(r"[\w.-]+")
FENCE = re.compile(r"```(?:[A-Za-z]\w*(?=[\s{\[]))?(.*)```", re.DOTALL)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fill(template: str, values: Json, escape: Callable[[str], str] = str) -> str:
    """Replace each `${name}` in one pass, so that a value is never itself read as a template.

    A name without a value becomes empty. Text that is no name, such as `${a + b}`, stays.
    """

    def value(match: re.Match[str]) -> str:
        if match[1] in values:
            return escape(as_text(values[match[1]]))
        return "" if NAME.fullmatch(match[1]) else match[0]

    return PLACEHOLDER.sub(value, template)


def json_in(answer: str) -> Any:
    """Parse the answer, or else its code fence, as JSON. Raises ValueError if neither is JSON."""
    try:
        return _parse(answer)
    except ValueError:
        if fence := FENCE.search(answer):
            return _parse(fence[1])
        raise


def _parse(text: str) -> object:
    try:
        return json.loads(text, parse_constant=int)  # int() refuses NaN and Infinity, as JSON does
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None
