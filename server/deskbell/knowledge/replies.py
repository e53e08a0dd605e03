"""Tells which type of file a server's reply holds, and what to remember of it."""

import json
from dataclasses import dataclass, field, replace
from email.message import Message
from pathlib import PurePosixPath

import turbohtml

from deskbell.knowledge.documents import Content
from deskbell.knowledge.extract import Unreadable
from deskbell.knowledge.fetch import Conditions, Reply
from deskbell.knowledge.formats import Format, SourceFile, format_of

_MEDIA_TYPES: dict[str, Format] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/markdown": "markdown",
    "text/plain": "text",
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "application/pdf": "pdf",
    "application/vnd.ms-excel": "office",
}
_OFFICE_TYPES = ("application/vnd.openxmlformats-officedocument.", "application/vnd.oasis.opendocument.")


@dataclass(frozen=True)
class Stamp:
    """What a crawl remembers of a page, so that the next can follow its links without parsing it again."""

    url: str = ""  # after redirects
    etag: str = ""
    modified: str = ""
    digest: str = ""
    ocr: str | None = None  # the languages with which a PDF was read
    text_digest: str = ""
    has_new_words: bool = False
    links: list[str] = field(default_factory=list)
    style_sheets: list[str] = field(default_factory=list)
    style_digest: str = ""  # of the rules that they had
    has_whole_style: bool = False  # whether all of them could be fetched

    def __str__(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def parse(cls, text: str | None) -> "Stamp":
        return cls(**json.loads(text or "{}"))

    def conditions(self) -> Conditions:
        headers = {"If-None-Match": self.etag, "If-Modified-Since": self.modified}
        return {self.url: {name: value for name, value in headers.items() if value and value.isascii()}}

    def renewed(self, reply: Reply) -> "Stamp":
        etag, modified, date = (reply.headers.get(name, "") for name in ("etag", "last-modified", "date"))
        # A page saved in this very second may be saved again within it.
        return replace(self, url=str(reply.url), etag=etag, modified="" if modified == date else modified)


class UnknownType(Unreadable):
    pass


def format_served(reply: Reply) -> Format | None:
    """Choose the format by the file name if possible, since servers label CSV and Markdown as plain text or Excel."""
    media_type = _headers(reply).get_content_type() if "content-type" in reply.headers else ""
    declared = "office" if media_type.startswith(_OFFICE_TYPES) else _MEDIA_TYPES.get(media_type)
    return declared if declared == "html" else format_of(_name(reply)) or declared


def file_of(reply: Reply) -> SourceFile:
    if not (kind := format_served(reply)):
        media_type = reply.headers.get("content-type", "unnamed").partition(";")[0]
        raise UnknownType(f'Its type, {media_type}, cannot be read. Offer it as PDF, or name it under "exclude".')
    return SourceFile(kind, reply.body, str(reply.url), _charset(reply))


def title_of(reply: Reply, content: Content) -> str:
    return content.title or PurePosixPath(_name(reply)).stem or reply.url.host


def _charset(reply: Reply) -> str | None:
    """Return the declared charset, unless it is one that browsers ignore, such as "none"."""
    label = _headers(reply).get_content_charset()
    try:
        return turbohtml.parse(b"", encoding=label).encoding if label else None
    except LookupError:
        return None


def _name(reply: Reply) -> str:
    return _headers(reply).get_filename() or reply.url.path


def _headers(reply: Reply) -> Message:
    message = Message()
    for name in ("content-type", "content-disposition"):
        message[name] = reply.headers.get(name, "")
    return message
