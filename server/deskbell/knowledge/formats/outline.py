"""Collects a document's headings and text, in reading order."""

import re
from collections.abc import Sequence

from deskbell.errors import DeskbellError
from deskbell.knowledge.documents import HEADING_SEPARATOR, Section

MAX_CHARACTERS = 5_000_000
MAX_HEADING = 200
# Control characters, soft hyphens, and what PDFium puts for a hyphen at the end of a line.
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1f\xad\ud800-\udfff\ufeff\ufffe]")


def one_line(text: str) -> str:
    return " ".join(_UNSEEN.sub("", text).split())


class Outline:
    def __init__(self) -> None:
        self.title = ""
        self.url: str | None = None
        self.is_noindex = False
        self._path: list[tuple[int, str]] = []
        self._blocks: list[str] = []
        self._sections: list[Section] = []
        self._characters = 0

    def heading(self, level: int, text: str) -> None:
        if len(text := one_line(text)) > MAX_HEADING:
            self.paragraph(text)
        elif text:
            self._end_section(level)
            self._path = [*(above for above in self._path if above[0] < level), (level, text)]
            self._count(text)
            if level <= 1:
                self.title = self.title or text

    def paragraph(self, text: str) -> None:
        self.verbatim("\n".join(filter(None, map(one_line, text.splitlines()))))

    def verbatim(self, text: str) -> None:
        if text := _UNSEEN.sub("", text).strip():
            self._count(text)
            self._blocks.append(text)

    def table(self, rows: Sequence[Sequence[str]], has_header: bool) -> None:
        """Each row repeats the header's labels, so that it still makes sense in a passage of its own."""
        labels = [one_line(label) for label in rows[0]] if has_header and len(rows) > 1 else []
        for row in rows[bool(labels) :]:
            cells = zip(labels + [""] * len(row), map(one_line, row), strict=False)
            self.verbatim(" | ".join(f"{label}: {cell}" if label else cell for label, cell in cells if cell))

    def finish(self) -> tuple[Section, ...]:
        self._end_section(0)
        return tuple(self._sections)

    def _end_section(self, next_level: int) -> None:
        if self._path and not self._blocks and next_level <= self._path[-1][0]:
            self._blocks = [self._path[-1][1]]  # "Closed on Mondays", with nothing below it, is still a fact
        if self._blocks:
            heading = HEADING_SEPARATOR.join(text for _, text in self._path)
            self._sections.append(Section(heading, "\n\n".join(self._blocks)))
            self._blocks = []

    def _count(self, text: str) -> None:
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise DeskbellError(f"It has more than {MAX_CHARACTERS:,} characters of text. Split it.")
