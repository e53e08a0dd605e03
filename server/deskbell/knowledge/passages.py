"""Cuts a document into passages that a model can be given whole."""

import re
from collections.abc import Iterator

from deskbell.knowledge.documents import Document, Section

LONGEST = 1500
LONGEST_HEADING = 300
# Best first: between paragraphs, lines, sentences, words.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s|[。！？।؟]", r"\s")]


def passages(document: Document) -> list[Section]:
    return [
        Section(section.heading[-LONGEST_HEADING:], piece)
        for section in document.sections
        for piece in map(str.strip, _pieces(section.text))
        if piece
    ]


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > LONGEST:
        # No piece is left too short to make sense.
        end = _last_break(text, start + LONGEST // 3, min(start + LONGEST, len(text) - LONGEST // 3))
        yield text[start:end]
        start = end
    yield text[start:]


def _last_break(text: str, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, earliest, latest)]:
            return ends[-1]
    return latest
