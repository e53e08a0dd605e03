"""Reads one file, of the folder or uploaded, unless the index already has it as it is."""

import json
import re
from pathlib import PurePosixPath

from deskbell.knowledge.documents import Content, Document, Failure, ReadResult, Unchanged
from deskbell.knowledge.extract import Extractor, TooSlow, Unreadable
from deskbell.knowledge.formats import SourceFile


def read_file(extractor: Extractor, source: str, file: SourceFile, known_stamp: str | None) -> ReadResult:
    digest = extractor.digest(file)
    if finding := as_before(source, digest, known_stamp):
        return finding
    return parse(extractor, source, file, digest)


def as_before(source: str, digest: str, known_stamp: str | None) -> Unchanged | Failure | None:
    """Repeat the last result if the file is unchanged. A failure that would recur is stored in the stamp."""
    known_digest, _, failure = (known_stamp or "").partition(" ")
    if digest != known_digest:
        return None
    if not failure:
        return Unchanged(source, digest)
    problem, is_temporary = json.loads(failure)
    return Failure(source, problem, is_temporary, known_stamp)


def parse(extractor: Extractor, source: str, file: SourceFile, digest: str) -> Document | Failure:
    try:
        content = extractor.extract(file)
        check_text(content)
    except Unreadable as error:
        would_recur = isinstance(error, TooSlow) or not error.is_temporary
        stamp = f"{digest} {json.dumps([str(error), error.is_temporary])}" if would_recur else None
        return Failure(source, str(error), error.is_temporary, stamp)
    url = (content.url or "").strip()
    is_public = re.fullmatch(r"https?://[^\s/]\S*", url, re.IGNORECASE)
    return Document(source, content.title or PurePosixPath(source).stem, url if is_public else None, digest, content)


def check_text(content: Content) -> None:
    if not content.text:
        raise Unreadable(content.problem or "It holds no text. Fill it, or remove it.")
