"""Reading the file that a program or a command sends with a message."""

import os
from pathlib import Path
from typing import BinaryIO

from deskbell.errors import Refused
from deskbell.records.files import FILE_BYTES, File, checked_file

FileSource = str | os.PathLike[str] | bytes | bytearray | BinaryIO


def read_file(source: FileSource) -> File:
    if isinstance(source, bytes | bytearray):
        return checked_file("file", bytes(source))
    if isinstance(source, str | os.PathLike):
        try:
            with Path(source).open("rb") as opened:
                return read_file(opened)
        except (OSError, ValueError) as error:
            raise Refused("bad_file", f"Cannot read the file: {str(error)[:300]}. Pass a path, or bytes.") from None
    if not hasattr(source, "read"):
        raise Refused("bad_file", f"The file must be a path, bytes or a file object, not {type(source).__name__}.")
    try:
        if source.seekable():
            source.seek(0)
        content: bytes | str = source.read(FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise Refused("bad_file", f'Cannot read the file: {error}. Pass it open, in mode "rb".') from None
    # A Flask upload's `name` is that of its form field.
    name = getattr(source, "filename", None) or getattr(source, "name", None) or "file"
    return checked_file(str(name), content.encode() if isinstance(content, str) else content)
