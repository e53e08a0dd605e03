"""A PDF page's words, with what liteparse's text loses: raised digits, strike lines, links and some hyphens."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import median
from typing import Any, NamedTuple

import pypdfium2
from liteparse import ParsedPage

MOST_NUMBERS_CHECKED = 100  # on a page with more, only those of an unusual height are checked


class Box(NamedTuple):
    """A rectangle, in points from the page's top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, rectangle: Any) -> "Box":
        return cls(rectangle.x, rectangle.y, rectangle.x + rectangle.width, rectangle.y + rectangle.height)

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> "Box":
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return cls(min(lefts), min(tops), max(rights), max(bottoms))

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    def holds(self, other: "Box") -> bool:
        """Tell whether the other's centre lies within this box."""
        return self.left <= other.x <= self.right and self.top <= other.y <= self.bottom


@dataclass
class PdfWord:
    box: Box
    printed: str
    text: str  # with marks for strikes, raised digits and links


def rules_of(page: ParsedPage) -> list[Box]:
    """List the page's horizontal and vertical lines."""
    lines = page.vector_graphics.lines if page.vector_graphics else []
    return [Box(min(at.x1, at.x2), min(at.y1, at.y2), max(at.x1, at.x2), max(at.y1, at.y2)) for at in lines]


def words_of(page: ParsedPage, document: pypdfium2.PdfDocument) -> list[PdfWord]:
    words = [PdfWord(Box.of(each), each.text, each.text) for item in page.text_items for each in item.words or [item]]
    words = [word for word in words if word.text.strip()]
    _mark_raised(words, page, document)
    _mark_struck(words, rules_of(page))
    for link in page.annotations or ():
        linked = [word for word in words if link.uri and link.rect and Box.of(link.rect).holds(word.box)]
        if linked and link.uri and re.match(r"(?i)https?:|mailto:|tel:", link.uri):
            shown = "".join(word.printed for word in linked).strip(".,;()<>")
            if re.sub(r"^\w+:/*", "", link.uri).rstrip("/") not in shown:
                linked[-1].text += f" <{link.uri}>"
    return words


def mark_restorer(words: Iterable[PdfWord]) -> Callable[[str], str]:
    """Make a function that puts these words' marks back into liteparse's texts. Pass it the texts in order."""
    marked: dict[str, deque[str]] = defaultdict(deque)
    for word in words:
        marked[word.printed].append(word.text)
    # At a line's end liteparse drops a hyphen, which in an address is never a mere break.
    broken = [word[:-1] for word in marked if word.endswith("-") and re.search(r"@|://|www\.", word)]

    def restore(token: re.Match[str]) -> str:
        if waiting := marked.get(token[0]):
            return waiting.popleft()
        start = next((each for each in broken if re.match(rf"{re.escape(each)}\w", token[0])), None)
        return f"{start}-{token[0].removeprefix(start)}" if start else token[0]

    return lambda text: re.sub(r"\S+", restore, text)


def _mark_struck(words: list[PdfWord], rules: list[Box]) -> None:
    by_height: dict[int, list[Box]] = defaultdict(list)
    for rule in rules:
        if rule.height < 1:
            by_height[round(rule.y)].append(rule)
    for word in words if by_height else ():
        box = word.box
        middle = range(round(box.top + 0.4 * box.height), round(box.top + 0.68 * box.height) + 1)
        for rule in (rule for y in middle for rule in by_height.get(y, ())):
            if min(rule.right, box.right) - max(rule.left, box.left) > 0.6 * (box.right - box.left):
                word.text = f"~~{word.text}~~"
                break


def _mark_raised(words: list[PdfWord], page: ParsedPage, document: pypdfium2.PdfDocument) -> None:
    """Mark raised digits, which liteparse joins to their word. PDFium knows where each character stands."""
    usual = median(word.box.height for word in words) if words else 0
    suspects = [word for word in words if re.search(r"\S\d", word.printed)]
    if len(suspects) > MOST_NUMBERS_CHECKED:
        suspects = [word for word in suspects if word.box.height != usual]
    if not suspects:
        return
    source = document[page.page_num - 1]
    left, _, _, top = source.get_cropbox()
    characters = source.get_textpage()
    for word in suspects:
        first = characters.get_index(left + word.box.left + 1, top - word.box.y, 3, word.box.height / 2)
        if first is None:
            continue
        near = range(first, min(first + len(word.printed) + 4, characters.count_chars()))
        letters = [(characters.get_text_range(n, 1), characters.get_charbox(n, loose=True)) for n in near]
        letters = [(letter, box) for letter, box in letters if letter.strip()][: len(word.printed)]
        if "".join(letter for letter, _ in letters) == word.printed:
            word.text = _with_raised_marks(letters)


def _with_raised_marks(letters: list[tuple[str, tuple[float, float, float, float]]]) -> str:
    _, floor, _, ceiling = max((box for _, box in letters), key=lambda box: box[3] - box[1])
    marked = (f"^{it}^" if it.isdigit() and box[1] > floor + 0.2 * (ceiling - floor) else it for it, box in letters)
    return "".join(marked).replace("^^", "")
