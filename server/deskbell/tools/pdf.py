"""Measures a PDF. Runs only inside the function host."""

import base64

import pypdfium2


def measure(encoded: str) -> tuple[int, int]:
    """Count the pages of a base64-encoded PDF, and the bytes of its text."""
    document = pypdfium2.PdfDocument(base64.b64decode(encoded))
    texts = (page.get_textpage().get_text_range() for page in document)
    return len(document), sum(len(text.encode(errors="replace")) for text in texts)
