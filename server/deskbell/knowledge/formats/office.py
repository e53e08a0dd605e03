"""Word, Excel, PowerPoint and OpenDocument files, read by anydoc."""

import re
from collections.abc import Iterable
from html import escape

import anydoc
import turbohtml

from deskbell.errors import DeskbellError
from deskbell.knowledge.documents import Content
from deskbell.knowledge.formats import SourceFile
from deskbell.knowledge.formats.office_repairs import has_uncalculated_cells, repaired
from deskbell.knowledge.formats.render import first_heading, render

_OLE = b"\xd0\xcf\x11\xe0"  # the container of encrypted files, and of the formats before 2007
_LIST_TYPES = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
_UNCALCULATED = "Some of its formulas have no stored result. Open it in a spreadsheet program, and save it again."
_ZERO_SECONDS = re.compile(r"((?:\d{4}-\d\d-\d\d )?\d\d:\d\d):00")
# A FONT record of the .xls format. The groups are its flags, and whether it is raised (1) or lowered (2).
_XLS_FONT = re.compile(rb"(?s)\x31\x00[\x10-\x60]\x00..(.)\x00..(?:\x90\x01|\xbc\x02)([\x00-\x02])\x00")
_XLS_STRUCK_FLAG = 0x08


def read(file: SourceFile) -> Content:
    kind = anydoc.format_from_bytes(file.data)
    if file.data.startswith(_OLE) and kind != "xlsx":  # their hidden text could not be left out
        raise DeskbellError(
            "It is encrypted, or in an old format. Save it as .docx, .xlsx or .pptx without a password."
        )
    if file.data.startswith(_OLE) and _has_struck_or_raised_font(file.data):
        raise DeskbellError("It has struck or raised text, which cannot be told apart in .xls. Save it as .xlsx.")
    if kind in (None, "pdf", "rtf", "epub"):
        raise DeskbellError("It is broken, or not what its name says. Save it again.")
    try:
        document = anydoc.to_document(file.data if file.data.startswith(_OLE) else repaired(file.data), kind)
    except anydoc.EncryptedError:
        raise DeskbellError("It is encrypted. Save a copy without a password.") from None
    except anydoc.ResourceLimitError:
        raise MemoryError from None
    # anydoc's own Markdown leaves merged cells empty, so its document is converted to HTML and read like a page.
    writer = _Html({note.id: number for number, note in enumerate(document.notes, 1)}, kind in ("xlsx", "ods"))
    notes = (f"<p>Note {number}:</p>{writer.blocks(note.blocks)}" for number, note in enumerate(document.notes, 1))
    text = render(turbohtml.parse(writer.blocks(document.blocks) + "".join(notes)), file.url)
    return Content(text, first_heading(text), problem=_UNCALCULATED if has_uncalculated_cells(file.data) else "")


def _has_struck_or_raised_font(xls: bytes) -> bool:
    """Look for fonts that anydoc ignores in .xls, where it would read an old price as valid and 12⁵⁰ as 1250."""
    return any(flags[0] & _XLS_STRUCK_FLAG or position == b"\x01" for flags, position in _XLS_FONT.findall(xls))


class _Html:
    """Writes anydoc's document as HTML."""

    def __init__(self, note_numbers: dict[str, int], is_spreadsheet: bool) -> None:
        self._note_numbers = note_numbers
        self._is_spreadsheet = is_spreadsheet

    def blocks(self, blocks: Iterable[anydoc.Block] | None) -> str:
        return "".join(map(self._block, blocks or ()))

    def _block(self, block: anydoc.Block) -> str:
        if table := block.table:
            rows = ("".join(self._cell(slot.cell) for slot in row if slot.cell) for row in table.grid)
            role = "presentation" if table.kind == "layout" else "table"
            return f"<table role={role}><tr>{'<tr>'.join(rows)}</table>"
        if listed := block.list:
            tag, numbering = "ul" if listed.marker == "bullet" else "ol", _LIST_TYPES.get(listed.marker, 1)
            items = "<li>".join(self.blocks(each.blocks) for each in listed.items)
            return f"<{tag} start={listed.start} type={numbering}><li>{items}</{tag}>"
        tag = {"heading": f"h{block.level}", "code_block": "pre", "block_quote": "blockquote"}.get(block.kind, "p")
        return f"<{tag}>{self._inlines(block.content)}{self.blocks(block.blocks)}{escape(block.text or '')}</{tag}>"

    def _cell(self, cell: anydoc.Cell) -> str:
        return f"<td colspan={cell.col_span} rowspan={cell.row_span}>{self.blocks(cell.blocks)}"

    def _inlines(self, inlines: Iterable[anydoc.Inline] | None) -> str:
        return "".join(map(self._inline, inlines or ()))

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "link" if inline.target:
                target = "" if inline.target.kind == "anchor" else inline.target.value
                return f'<a href="{escape(target)}">{self._inlines(inline.content)}</a>'
            case "line_break":
                return "<br>"
            case "note_ref":
                return f"<sup>{self._note_numbers.get(inline.note_id or '', '')}</sup>"
            case "checkbox":
                return "☒" if inline.checked else "☐"
        text = inline.text or inline.alt or ""
        if self._is_spreadsheet and (time := _ZERO_SECONDS.fullmatch(text)):  # anydoc adds seconds to every time
            text = time[1]
        text = escape(text).replace("\n", "<br>")
        if style := inline.style:
            text = f"<b>{text}</b>" if style.bold else text
            text = f"<s>{text}</s>" if style.strike else text
        return text
