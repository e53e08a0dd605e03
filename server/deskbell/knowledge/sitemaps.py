"""Parses a sitemap or a sitemap index, in XML or as plain lines."""

import codecs
from dataclasses import dataclass
from xml.etree.ElementTree import ParseError, XMLParser

from deskbell.knowledge.extract import Unreadable

MAX_ENTRIES = 50_000  # the protocol's limit
MAX_DEPTH = 20
_CHUNK = 1 << 16
_NOT_A_SITEMAP = "It is not a sitemap. Give the address of the XML file, often /sitemap.xml."


@dataclass(frozen=True)
class Sitemap:
    is_index: bool
    entries: list[str]


def parse(data: bytes) -> Sitemap:
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()  # plug-ins often print an empty line first
    if data.startswith((b"http://", b"https://")):
        lines = data.decode(errors="replace").split(maxsplit=MAX_ENTRIES)
        _check_count(len(lines))
        return Sitemap(False, list(dict.fromkeys(lines)))
    parser = XMLParser(target=(reader := _SitemapReader()))
    try:
        for start in range(0, len(data), _CHUNK):  # a refusal takes effect at the end of a chunk
            parser.feed(data[start : start + _CHUNK])
        parser.close()
    except (ParseError, LookupError, ValueError) as error:
        raise Unreadable(f"It is not well-formed XML ({error}). Have it generated again.") from None
    return Sitemap(reader.is_index, list(reader.entries))


def _check_count(count: int) -> None:
    if count > MAX_ENTRIES:
        raise Unreadable(f"It has more than {MAX_ENTRIES:,} entries. Split it.")


class _SitemapReader:
    """Receives the XML parser's events and keeps only the entries, so that no tree grows in memory."""

    def __init__(self) -> None:
        self.is_index = False
        self.entries: dict[str, None] = {}
        self._namespace = ""
        self._path: list[str] = []
        self._location: list[str] = []

    def doctype(self, name: str, *_: object) -> None:
        """Refuse any DOCTYPE, since it can declare entities that expand without limit."""
        raise Unreadable(_NOT_A_SITEMAP if name.lower() == "html" else "It has a DOCTYPE. Remove that.")

    def start(self, tag: str, _: object) -> None:
        if not self._path:
            root = tag.rpartition("}")[2]
            if root not in ("urlset", "sitemapindex"):
                raise Unreadable(_NOT_A_SITEMAP)
            self.is_index, self._namespace = root == "sitemapindex", tag.removesuffix(root)
        self._path.append(tag.removeprefix(self._namespace))
        if len(self._path) > MAX_DEPTH:
            raise Unreadable("It is nested too deeply. Have it generated again.")

    def data(self, text: str) -> None:
        if len(self._path) == 3 and self._path[2] == "loc":
            self._location.append(text)

    def end(self, _: str) -> None:
        if len(self._path) == 2:
            location, self._location = "".join(self._location).strip(), []
            if location:
                self.entries[location] = None
                _check_count(len(self.entries))
        self._path.pop()
