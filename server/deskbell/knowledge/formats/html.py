"""Web pages."""

import re

import lxml.html
from lxml.html import HtmlElement

from deskbell.errors import DeskbellError
from deskbell.knowledge.formats import boilerplate
from deskbell.knowledge.formats.outline import Outline
from deskbell.knowledge.formats.text import decode
from deskbell.knowledge.robots import AGENT, says_noindex

_LEVELS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {"address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "div", "dl", "dt"}
_BLOCKS |= {"fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li", "main", "ol", "p"}
_BLOCKS |= {"pre", "section", "summary", "table", "td", "th", "tr", "ul", "button", *_LEVELS}
_MAX_SPAN = 100
_SPACE = re.compile(r"\s+")


def read(data: bytes) -> Outline:
    outline, page = Outline(), _parse(decode(data))
    robots = (meta for meta in page.iter("meta") if meta.get("name", "").lower() in ("robots", AGENT))
    outline.is_noindex = any(says_noindex(meta.get("content", "")) for meta in robots)
    canonical = (link.get("href") for link in page.iter("link") if link.get("rel", "").lower() == "canonical")
    outline.url = next(canonical, None)
    title = page.findtext("head/title", "")
    for element in page.xpath("head/title"):
        element.drop_tree()
    walk = _Walk(outline)
    for part in boilerplate.content(page):
        walk.add(part)
        walk.end_paragraph()
    outline.title = outline.title or title
    return outline


def _parse(text: str) -> HtmlElement:
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    page = lxml.etree.fromstring(text.encode(errors="replace"), parser)
    if parser.error_log.filter_from_fatals():  # the parser has stopped, and the rest would be lost in silence
        raise RecursionError
    if page is None:
        raise DeskbellError("It holds no text. Fill it, or remove it.")
    return page


class _Walk:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._pieces: list[str] = []

    def add(self, element: HtmlElement) -> None:
        tag = element.tag
        if tag in _BLOCKS:
            self.end_paragraph()
        if tag in _LEVELS:
            self._outline.heading(_LEVELS[tag], _text(element))
        elif tag == "pre":
            self._outline.verbatim(_text(element))
        elif tag == "table" and not element.xpath(".//table | .//h1 | .//h2 | .//h3"):  # those lay out a page
            _add_table(element, self._outline)
        else:
            self._pieces.append("\n" if tag == "br" else _SPACE.sub(" ", element.text or ""))
            for child in element:
                self.add(child)
                if child.tail:
                    self._pieces.append(_SPACE.sub(" ", child.tail))
            if tag in _BLOCKS:
                self.end_paragraph()

    def end_paragraph(self) -> None:
        if self._pieces:
            self._outline.paragraph("".join(self._pieces))
            self._pieces = []


def _text(element: HtmlElement) -> str:
    text = (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
    return f"\n{text}\n" if (element.tag in _BLOCKS and text) or element.tag == "br" else text


def _add_table(table: HtmlElement, outline: Outline) -> None:
    for caption in table.iter("caption"):
        outline.paragraph(_text(caption))
    rows = [cells for row in table.iter("tr") if (cells := row.xpath("th | td"))]
    if not rows:
        outline.paragraph(_text(table))
        return
    while len(rows) > 1 and len(rows[0]) == 1 < len(rows[1]):  # a title above the header
        outline.paragraph(_text(rows.pop(0)[0]))
    has_header = all(cell.tag == "th" or cell.xpath("ancestor::thead") or not _text(cell).strip() for cell in rows[0])
    outline.table(_grid(rows, has_header), has_header and any(_text(cell).strip() for cell in rows[0]))


def _grid(rows: list[list[HtmlElement]], has_header: bool) -> list[list[str]]:
    """A merged cell stands in each of its rows, and under each of its labels."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    for number, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while column in grid[number]:
                column += 1
            text, width = _text(cell), _span(cell, "colspan")
            for row in grid[number : number + _span(cell, "rowspan")]:
                row |= {column + step: text if has_header or not step else "" for step in range(width)}
    return [[row.get(column, "") for column in range(max(row) + 1)] for row in grid]


def _span(cell: HtmlElement, name: str) -> int:
    value = cell.get(name, "").strip()[:4]
    return min(max(int(value), 1), _MAX_SPAN) if value.isdecimal() else 1
