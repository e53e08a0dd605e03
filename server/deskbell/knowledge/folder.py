"""The files in a theme's knowledge/ folder."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from deskbell.knowledge.documents import Failure, Known, ReadResult, Source
from deskbell.knowledge.extract import Extractor, Unreadable, check_size
from deskbell.knowledge.files import read_file
from deskbell.knowledge.formats import UNKNOWN_TYPE, SourceFile, format_of

# Hidden files, what editors and systems leave behind, and the pictures and styles of pages.
_IGNORED = re.compile(
    r"\..*|~\$.*|.*~|#.*#|thumbs\.db|desktop\.ini|__macosx|.*\.(tmp|bak|png|jpe?g|gif|svg|webp|avif|ico|css|js|woff2?)",
    re.IGNORECASE,
)


class FolderSource(Source):
    def __init__(self, path: Path, extractor: Extractor) -> None:
        super().__init__()
        self._path = path
        self._extractor = extractor

    def findings(self, known: Known) -> Iterator[ReadResult]:
        try:
            # A name that is not UTF-8 could be neither stored nor shown.
            listed = {
                os.fsencode(path.relative_to(self._path)).decode(errors="backslashreplace"): path
                for path in _files(self._path)
            }
        except OSError as error:
            self.problems.append(f"{error.filename} cannot be listed: {error.strerror}. Check that folder.")
            self.keeps.update(known.sources)
            self.is_down = True
            return
        self.total = len(listed)
        for source, path in sorted(listed.items()):
            try:
                # Whatever is read here is told to visitors, so a link must not reach the site's secrets.
                if not Path(os.path.realpath(path)).is_relative_to(self._path.resolve()):
                    raise Unreadable("It is a link that leads out of knowledge/. Copy what it leads to instead.")
                yield read_file(self._extractor, source, load(path), known.stamp(source))
            except Unreadable as error:
                yield Failure(source, str(error), error.is_temporary)


def load(path: Path) -> SourceFile:
    try:
        if not path.is_file():
            raise Unreadable(
                "It is not an ordinary file. Name a document." if os.path.lexists(path) else "There is no such file."
            )
        if not (kind := format_of(path.name)):
            raise Unreadable(UNKNOWN_TYPE)
        check_size(path.stat().st_size)
        return SourceFile(kind, path.read_bytes())
    except OSError as error:
        raise Unreadable(f"It cannot be read: {error.strerror}. Check its permissions.", is_temporary=True) from None


def fingerprint(folder: Path) -> str:
    """Hash the files' names, sizes and times, in the same way in every process. Return "" if there are no files."""
    marks = []
    with suppress(OSError):
        for path in _files(folder):
            with suppress(OSError):
                status = path.stat()
                marks.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return hashlib.sha256(ascii(sorted(marks)).encode()).hexdigest() if marks else ""


def _files(top: Path) -> Iterator[Path]:
    folders = [top] if os.path.lexists(top) else []
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if _IGNORED.fullmatch(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    folders.append(Path(entry))
                else:
                    yield Path(entry)
