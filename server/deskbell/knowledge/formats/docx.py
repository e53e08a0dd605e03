"""Word documents. Text is read from the XML: python-docx skips tracked insertions, form fields and text boxes."""

import io
import re
import zipfile

import docx
from docx.oxml.ns import qn
from lxml.etree import _Element as Element

from deskbell.errors import DeskbellError
from deskbell.knowledge.formats.outline import Outline

MAX_UNPACKED_MB = 200
_OLE = b"\xd0\xcf\x11\xe0"  # the container of encrypted documents, and of .doc
_PARAGRAPH, _TABLE, _ROW, _CELL, _TEXT, _VALUE = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc", "w:t", "w:val"))
_SIGNS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_UNSEEN = {qn("w:del"), qn("w:moveFrom"), "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"}


def read(data: bytes) -> Outline:
    if data.startswith(_OLE):
        raise DeskbellError("It is encrypted, or in Word's old format. Save it as .docx without a password.")
    # zipfile stops at the size that a member declares.
    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_MB * 1e6:
        raise DeskbellError(f"It unpacks to more than {MAX_UNPACKED_MB} MB. Split it, or remove its pictures.")
    document, outline = docx.Document(io.BytesIO(data)), Outline()
    # Ids are in the language of the author's Word, while these names are always English.
    styles = {style.style_id: (style.name or "").lower() for style in document.styles}
    for block in _outermost(document.element.body, _PARAGRAPH, _TABLE):
        style = styles.get(_setting(block, "w:pPr", "w:pStyle") or "", "")
        if block.tag == _TABLE:
            _add_table(block, outline)
        elif heading := re.fullmatch(r"title|heading (\d)", style):
            outline.heading(int(heading[1] or 0) + 1, _text(block))
        elif not style.startswith("toc "):
            outline.paragraph(_text(block))
    return outline


def _outermost(parent: Element, *tags: str) -> list[Element]:
    children = (child for child in parent if child.tag not in _UNSEEN)
    return [found for child in children for found in ([child] if child.tag in tags else _outermost(child, *tags))]


def _setting(element: Element, *path: str) -> str | None:
    found = element.find("/".join(map(qn, path)))
    return None if found is None else str(found.get(_VALUE, "on"))


def _is_on(element: Element, *path: str) -> bool:
    return _setting(element, *path) in ("on", "1", "true")


def _text(element: Element) -> str:
    if element.tag in _UNSEEN or (element.tag == qn("w:r") and _is_on(element, "w:rPr", "w:vanish")):
        return ""
    if element.tag == _TEXT:
        return element.text or ""
    text = _SIGNS.get(element.tag) or "".join(map(_text, element))
    return f"\n{text}\n" if element.tag == _PARAGRAPH else text


def _add_table(table: Element, outline: Outline) -> None:
    rows, grid = _outermost(table, _ROW), list[list[str]]()
    for row in rows:
        above, cells = grid[-1] if grid else [], list[str]()
        for cell in _outermost(row, _CELL):
            is_merged = _setting(cell, "w:tcPr", "w:vMerge") in ("on", "continue") and len(cells) < len(above)
            cells.append(above[len(cells)] if is_merged else _text(cell))
            cells += [""] * (min(int(_setting(cell, "w:tcPr", "w:gridSpan") or 1), 63) - 1)
        grid.append(cells)
    outline.table(grid, bool(rows) and _is_on(rows[0], "w:trPr", "w:tblHeader"))
