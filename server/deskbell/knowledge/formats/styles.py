"""Applies the rules of a page's own style sheets that change what its text means: struck and raised."""

import re
from collections.abc import Iterator
from contextlib import suppress

from turbohtml import Document, Element

_DECORATION = re.compile(r"text-decoration(?:-line)?\s*:([^;]*)")
_RAISED = re.compile(r"vertical-align\s*:\s*(?:super|(?:text-)?top)")


def mark(page: Document) -> None:
    """Give such elements the classes `line-through` and `superscript`."""
    sheets = re.sub(r"(?s)/\*.*?\*/", "", "\n".join(sheet.text for sheet in page.select("style")))
    strongest: dict[Element, tuple[tuple[int, int], bool]] = {}
    has_strikes = "line-through" in sheets
    for rule in sheets.split("}"):
        selectors, _, declarations = rule.rpartition("{")
        selectors = selectors.rpartition("{")[2]  # within @media
        if has_strikes and (decoration := _DECORATION.search(declarations)):
            for element, weight in _matches(page, selectors):
                if element not in strongest or weight >= strongest[element][0]:
                    strongest[element] = weight, "line-through" in decoration[1]
        if _RAISED.search(declarations):
            for element, _weight in _matches(page, selectors):
                _raise(element)
    for element, (_weight, is_struck) in strongest.items():
        if is_struck and not _DECORATION.search(element.attr("style") or ""):
            element.add_class("line-through")
    for element in page.select("[style*=vertical-align]"):
        if _RAISED.search(element.attr("style") or ""):
            _raise(element)


def _matches(page: Document, selectors: str) -> Iterator[tuple[Element, tuple[int, int]]]:
    """Yield each element with the specificity of the selector that matches it: its ids, and its classes."""
    for selector in selectors.split(","):
        with suppress(ValueError):  # one that no element can match
            for element in page.select(selector):
                yield element, (selector.count("#"), len(re.findall(r"[.\[:]", selector)))


def _raise(element: Element) -> None:
    """Cells and boxes are aligned at the top too, so only a few digits within a line count."""
    if element.tag in ("span", "small", "i", "b", "em", "font") and re.fullmatch(r"\d{1,3}", element.text):
        element.add_class("superscript")
