"""The files in a theme's knowledge/ folder."""

import hashlib
import json
import os
import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from deskbell.errors import DeskbellError
from deskbell.knowledge.documents import Document, Failure, Finding, Unchanged
from deskbell.knowledge.extract import MAX_MB, Extractor, Format, TooSlow, Unreadable

FORMATS: dict[str, Format] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".txt": "text",
    ".html": "html",
    ".htm": "html",
    ".pdf": "pdf",
    ".docx": "docx",
}
# Hidden files, what editors and systems leave behind, and the pictures and styles of pages.
_IGNORED = re.compile(
    r"\..*|~\$.*|.*~|#.*#|thumbs\.db|desktop\.ini|__macosx|.*\.(tmp|bak|png|jpe?g|gif|svg|webp|avif|ico|css|js|woff2?)",
    re.IGNORECASE,
)


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._listed: dict[str, Path] = {}
        self._extractor = Extractor()

    def list(self) -> Sequence[str]:
        try:
            # A name that is not UTF-8 could be neither stored nor shown.
            self._listed = {
                os.fsencode(path.relative_to(self._path)).decode(errors="backslashreplace"): path
                for path in self._files()
            }
        except OSError as error:
            raise DeskbellError(f"{error.filename} cannot be listed: {error.strerror}. Check that folder.") from None
        return sorted(self._listed)

    def fingerprint(self) -> Hashable:
        """Changes when a file does. The same in every process, and empty if there are no files."""
        marks = []
        with suppress(OSError):
            for path in self._files():
                with suppress(OSError):
                    status = path.stat()
                    marks.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return hashlib.sha256(ascii(sorted(marks)).encode()).hexdigest() if marks else ""

    def read(self, source: str, known_stamp: str | None) -> Finding:
        try:
            kind, data = self._load(self._listed.get(source, self._path / source))
        except Unreadable as error:
            return Failure(source, str(error), error.is_temporary)
        except OSError as error:
            return Failure(source, f"It cannot be read: {error.strerror}. Check its permissions.", is_temporary=True)
        digest = hashlib.sha256(data).hexdigest()
        # The stamp of a file that would fail again holds the failure too, so that it is not parsed for nothing.
        known_digest, _, failure = (known_stamp or "").partition(" ")
        if digest != known_digest:
            return self._parse(source, kind, data, digest)
        if not failure:
            return Unchanged(source, digest)
        problem, is_temporary = json.loads(failure)
        return Failure(source, problem, is_temporary, known_stamp)

    def close(self) -> None:
        self._extractor.close()

    def _parse(self, source: str, kind: Format, data: bytes, digest: str) -> Finding:
        try:
            content = self._extractor.extract(kind, data)
            if not content.sections:
                raise Unreadable("It holds no text. Fill it, or remove it.")
        except Unreadable as error:
            would_recur = isinstance(error, TooSlow) or not error.is_temporary
            stamp = f"{digest} {json.dumps([str(error), error.is_temporary])}" if would_recur else None
            return Failure(source, str(error), error.is_temporary, stamp)
        except OSError as error:
            return Failure(source, f"Its reader cannot be started: {error.strerror}. Try again.", is_temporary=True)
        url = (content.url or "").strip()
        is_public = re.fullmatch(r"https?://[^\s/]\S*", url, re.IGNORECASE)
        title = content.title or Path(source).stem
        return Document(source, title, url if is_public else None, digest, content.sections)

    def _files(self) -> Iterator[Path]:
        folders = [self._path] if os.path.lexists(self._path) else []
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    if _IGNORED.fullmatch(entry.name):
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(Path(entry))
                    else:
                        yield Path(entry)

    def _load(self, path: Path) -> tuple[Format, bytes]:
        # Whatever is read here is told to visitors, so a link must not reach the site's secrets.
        if not Path(os.path.realpath(path)).is_relative_to(self._path.resolve()):
            raise Unreadable("It is a link that leads out of knowledge/. Copy what it leads to instead.")
        if not path.is_file():
            raise Unreadable("It is not an ordinary file. Put the document itself there.")
        if not (kind := FORMATS.get(path.suffix.lower())):
            raise Unreadable("Its type cannot be read. Save it as .md, .txt, .html, .pdf or .docx.")
        if path.stat().st_size > MAX_MB * 1e6:
            raise Unreadable(f"It is larger than {MAX_MB} MB. Split it.")
        return kind, path.read_bytes()
