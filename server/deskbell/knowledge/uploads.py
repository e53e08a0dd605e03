"""Reads the files and text entries that editors have put in the database."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol
from urllib.parse import quote

from deskbell.knowledge import files
from deskbell.knowledge.documents import Document, Failure, Known, ReadResult, Source
from deskbell.knowledge.extract import Extractor
from deskbell.knowledge.formats import SourceFile, format_of
from deskbell.records.uploads import Edits, Upload


class UploadStore(Protocol):
    def edits(self, theme: str) -> Edits: ...

    def parts(self, upload: Upload) -> Iterator[bytes]: ...


class UploadSource(Source):
    def __init__(self, uploads: Sequence[Upload], store: UploadStore, extractor: Extractor) -> None:
        super().__init__(total=len(uploads))
        self._uploads = uploads
        self._store = store
        self._extractor = extractor

    def findings(self, known: Known) -> Iterator[ReadResult]:
        for upload in self._uploads:
            kind = format_of(upload.name) or "text"
            digest = hashlib.sha256(f"{upload!r} {self._extractor.abilities(kind)}".encode()).hexdigest()
            if same := files.as_before(upload.source, digest, known.stamp(upload.source)):
                yield same
            elif len(data := b"".join(self._store.parts(upload))) < upload.size:
                yield Failure(upload.source, "It was changed while it was being read.", is_temporary=True)
            else:
                file = SourceFile(kind, data, charset=None if upload.name else "utf-8")
                finding = files.parse(self._extractor, upload.source, file, digest)
                if isinstance(finding, Document):
                    finding = replace(finding, title=upload.title or finding.title, url=download_url(upload))
                yield finding


def download_url(upload: Upload) -> str | None:
    return f"{upload.download_base}/sources/{upload.id}/{quote(upload.name)}" if upload.download_base else None
