"""PDF. Its bookmarks tell which lines are headings."""

import pypdfium2

from deskbell.errors import DeskbellError
from deskbell.knowledge.formats.outline import Outline, one_line

MAX_PAGES = 2000


def read(data: bytes) -> Outline:
    outline, has_text = Outline(), False
    with _open(data) as document:
        if len(document) > MAX_PAGES:
            raise DeskbellError(f"It has more than {MAX_PAGES:,} pages. Split it.")
        levels = {
            (place.get_index(), one_line(mark.get_title())): mark.level + 2  # none of them is the title
            for mark in document.get_toc()
            if (place := mark.get_dest())
        }
        for number, page in enumerate(document):
            lines: list[str] = []
            for line in map(one_line, page.get_textpage().get_text_range().splitlines()):
                has_text = has_text or bool(line)
                if level := levels.pop((number, line), None):
                    outline.paragraph("\n".join(lines))
                    outline.heading(level, line)
                    lines = []
                else:
                    lines.append(line)
            outline.paragraph("\n".join(lines))
            page.close()
    if not has_text:
        raise DeskbellError("It holds no text, so it is probably scanned. Run text recognition (OCR) on it.")
    return outline


def _open(data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise DeskbellError("It is encrypted. Save a copy without a password.") from None
        raise
