"""What differs between two sets of edits, word by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from deskbell.records import Json
from deskbell.service.editing.edits import flatten
from deskbell.web.admin.settings.fields import SettingField, changed_fields

Piece = tuple[Literal["same", "removed", "added", "skipped"], str]
CONTEXT_CHARACTERS = 160
MOST_UNITS = 5000  # lines or words; comparing is quadratic, so a longer text is shown whole


@dataclass(frozen=True)
class Difference:
    field: SettingField
    pieces: list[Piece]
    before: str
    after: str
    follows_file: bool


def differences(fields: list[SettingField], before: Json, after: Json) -> list[Difference]:
    found, old, new = [], flatten(before), flatten(after)
    for field in changed_fields(fields, before, after):
        was, now = field.words(old.get(field.key)), field.words(new.get(field.key))
        found.append(Difference(field, list(compare(was, now)), was, now, field.key not in new))
    return found


def compare(before: str, after: str) -> Iterator[Piece]:
    for old, new in _stretches(r"[^\n]+\n*|\n+", before, after):
        for was, now in _stretches(r" ?\S+|\s", old, new) if old != new else [(old, new)]:
            if was == now:
                yield from _shortened(was)
                continue
            if was:
                yield "removed", was
            if now:
                yield "added", now


def _stretches(unit: str, before: str, after: str) -> list[tuple[str, str]]:
    """Cut both texts into pairs of stretches, each of which is either the same in both or changed."""
    old, new = re.findall(unit, before), re.findall(unit, after)
    if max(len(old), len(new)) > MOST_UNITS:
        return [(before, after)]
    blocks = SequenceMatcher(None, old, new).get_opcodes()
    return [("".join(old[a:b]), "".join(new[c:d])) for _, a, b, c, d in blocks]


def _shortened(text: str) -> Iterator[Piece]:
    if len(text) <= 3 * CONTEXT_CHARACTERS:
        yield "same", text
    else:
        yield "same", text[:CONTEXT_CHARACTERS]
        yield "skipped", ""
        yield "same", text[-CONTEXT_CHARACTERS:]
