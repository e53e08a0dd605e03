"""Plain text."""

import re

import chardet

from deskbell.errors import DeskbellError
from deskbell.knowledge.formats.outline import Outline


def decode(data: bytes) -> str:
    encoding = chardet.detect(data, prefer_superset=True, compat_names=False, max_bytes=len(data) + 1)["encoding"]
    if not encoding:
        raise DeskbellError("It is not text. Save it again as UTF-8.")
    return re.sub(r"\r\n?", "\n", data.decode(encoding, "replace"))


def read(data: bytes) -> Outline:
    outline = Outline()
    for paragraph in re.split(r"\n\s*\n", decode(data)):
        outline.paragraph(paragraph)
    return outline
