"""The pages that a theme's sitemaps list."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from importlib.util import find_spec
from pathlib import PurePosixPath

from httpx2 import URL

from deskbell.errors import DeskbellError
from deskbell.knowledge import sitemaps
from deskbell.knowledge.documents import Document, Failure, Finding, Unchanged
from deskbell.knowledge.extract import INSTALL_EXTRA, Extractor, Format, Unreadable
from deskbell.knowledge.fetch import Host, Reply, address, unpacked
from deskbell.knowledge.folder import FORMATS
from deskbell.knowledge.robots import says_noindex
from deskbell.records import Json

MAX_PAGES = 20_000
MAX_SITEMAPS = 500
_MEDIA_TYPES: dict[str, Format] = {
    "text/html": "html",
    "application/xhtml+xml": "html",
    "text/markdown": "markdown",
    "text/plain": "text",
    "application/pdf": "pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
}
_NOINDEX = "It is marked noindex. Remove the mark, or unlist it."


@dataclass(frozen=True)
class _Stamp:
    url: str = ""  # after redirects
    etag: str = ""
    modified: str = ""
    digest: str = ""

    def __str__(self) -> str:
        return json.dumps(astuple(self))

    def conditions(self) -> dict[str, dict[str, str]]:
        headers = {"If-None-Match": self.etag, "If-Modified-Since": self.modified}
        return {self.url: {name: value for name, value in headers.items() if value and value.isascii()}}


class Crawl:
    def __init__(self, knowledge: Json) -> None:
        self._sitemaps: Sequence[str] = knowledge.get("sitemaps", ())
        self._hosts: dict[bytes, Host] = {}
        self._pages: dict[str, None] = {}
        self._extractor = Extractor()

    def list(self) -> Sequence[str]:
        if self._sitemaps and not find_spec("protego"):
            raise DeskbellError(f"Reading sitemaps needs {INSTALL_EXTRA}")
        self.close()
        self._hosts, self._pages = {}, {}
        found = [self._meet_host(sitemap) for sitemap in self._sitemaps]
        for url in found:  # grows as indexes are read
            try:
                found += [child for child in self._read_sitemap(url) if child not in found]
            except Unreadable as error:
                raise DeskbellError(f"The sitemap {url} cannot be used. {error}") from None
            if len(found) > MAX_SITEMAPS or len(self._pages) > MAX_PAGES:
                limits = f"{MAX_PAGES:,} pages or {MAX_SITEMAPS} sitemaps"
                raise DeskbellError(f"{url} leads past the limit of {limits}. Name only the sitemaps that matter.")
        return tuple(self._pages)

    def read(self, source: str, known_stamp: str | None) -> Finding:
        try:
            return self._read(source, _Stamp(*json.loads(known_stamp or "[]")[-4:]))  # a stored one may be longer
        except Unreadable as error:
            return Failure(source, str(error), error.is_temporary)

    def close(self) -> None:
        self._extractor.close()
        for host in self._hosts.values():
            host.close()

    def _meet_host(self, sitemap: str) -> URL:
        what = f"The sitemap {sitemap}"
        try:
            url = address(sitemap.strip())
            if url.netloc not in self._hosts:
                what = f"The robots.txt for {url}"
                self._hosts[url.netloc] = Host(url)
                self._hosts[url.netloc].read_rules()
        except Unreadable as error:
            raise DeskbellError(f"{what} cannot be used. {error}") from None
        return url

    def _read_sitemap(self, url: URL) -> Sequence[URL]:
        """Notes its pages, and gives the sitemaps that it lists."""
        reply = self._hosts[url.netloc].get(url, is_page=False)
        _check_status(reply)
        sitemap = sitemaps.parse(unpacked(reply.body))  # a .gz file may have been packed once more on its way
        children: dict[URL, None] = {}
        for location in sitemap.entries:
            try:
                entry = address(location, reply.url)
            except Unreadable:
                self._pages[location[:200]] = None  # reading it names the fault
                continue
            if sitemap.is_index and entry.netloc in self._hosts:
                children[entry] = None
            else:
                self._pages[str(entry)] = None
        return tuple(children)[: MAX_SITEMAPS + 1]

    def _read(self, source: str, known: _Stamp) -> Finding:
        url = address(source)
        if not (host := self._hosts.get(url.netloc)):
            raise Unreadable("It is not on the sitemap's host. Name a sitemap on its own host to read it.")
        reply = host.get(url, known.conditions())
        if any(map(says_noindex, reply.headers.get_list("x-robots-tag"))):
            raise Unreadable(_NOINDEX)
        if reply.url != url and str(reply.url) in self._pages:
            raise Unreadable(f"It redirects to {reply.url}, which is listed too. Unlist it.")
        if reply.status == 304 and known.digest:
            return Unchanged(source, str(known))
        if reply.status == 403 and host.lets_us_in():
            raise Unreadable("The server answered 403, so it is private. Open it to the crawler, or unlist it.")
        _check_status(reply)
        stamp = _stamp(reply)
        if (stamp.digest, stamp.url) == (known.digest, known.url):
            return Unchanged(source, str(stamp))
        content = self._extractor.extract(_format(reply), reply.body)
        if content.is_noindex:
            raise Unreadable(_NOINDEX)
        if not content.sections:
            raise Unreadable("It holds no text. If scripts draw it, put its text in knowledge/.")
        title = content.title or PurePosixPath(reply.url.path).stem or reply.url.host
        return Document(source, title, stamp.url, str(stamp), content.sections)


def _check_status(reply: Reply) -> None:
    if reply.status != 200:
        # A firewall that turns crawlers away for an hour must not empty the index.
        is_temporary = reply.may_pass or reply.status in (202, 403)
        fix = "Check the server." if is_temporary else "Check the address."
        raise Unreadable(f"The server answered {reply.status}. {fix}", is_temporary)


def _stamp(reply: Reply) -> _Stamp:
    etag, modified, date = (reply.headers.get(name, "") for name in ("etag", "last-modified", "date"))
    digest = hashlib.sha256(reply.body).hexdigest()
    # A page saved in this very second may be saved again within it.
    return _Stamp(str(reply.url), etag, "" if modified == date else modified, digest)


def _format(reply: Reply) -> Format:
    media_type = reply.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind := _MEDIA_TYPES.get(media_type) or FORMATS.get(PurePosixPath(reply.url.path).suffix.lower()):
        return kind
    raise Unreadable(f"Its type, {media_type or 'unnamed'}, cannot be read. Unlist it.")
