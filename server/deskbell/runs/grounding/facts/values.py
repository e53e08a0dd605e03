"""A fact as an answer spells it, and the values that it could stand for."""

import functools
from typing import NamedTuple

from deskbell import languages

Value = tuple[str, object]  # a kind of fact, and one reading of it


class Fact(NamedTuple):
    text: str  # as it is spelt
    readings: frozenset[Value]  # any of which would bear it out


@functools.cache
def spelt_out(key: str) -> dict[str, int]:
    """Gather every language's words for `numbers` or `named_hours`."""
    parts = (languages.texts(code, "answers").get(key, {}) for code in languages.having("answers"))
    return {word: number for part in parts for word, number in part.items()}
