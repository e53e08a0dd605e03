"""Finds the pages that sitemaps list, through any sitemap indexes."""

from collections.abc import Callable, Container, Iterator
from contextlib import suppress

from httpx2 import URL

from deskbell.knowledge import sitemaps
from deskbell.knowledge.addresses import address, cleaned, is_below, site_of, valid_addresses
from deskbell.knowledge.documents import Failure
from deskbell.knowledge.extract import Unreadable
from deskbell.knowledge.fetch import Fetcher, OtherHost, check_host, unpacked

MAX_SITEMAPS = 500


class SitemapWalk:
    """Gives each listed page to `on_page`, and yields a failure for each sitemap or entry that cannot be used."""

    def __init__(self, fetcher: Fetcher, sites: Container[str], on_page: Callable[[URL], None]) -> None:
        self.has_read_all = True
        self._fetcher, self._sites, self._on_page = fetcher, sites, on_page
        self._seen: set[tuple[URL, URL | None]] = set()  # each with the start that it was read for
        self._unusable: list[Failure] = []  # entries of the sitemap just read

    def of_site(self, start: URL) -> Iterator[Failure]:
        """Walk the sitemaps that the site's robots.txt names, or else the usual one, for the pages below `start`."""
        named = valid_addresses(self._fetcher.rules(start).sitemaps, start)
        if own := [each for each in named if site_of(each) == site_of(start)]:
            yield from self._read_all(own, start)
        else:
            with suppress(Unreadable):  # this address is only a guess
                yield from self._read_all(self._read(start.join("/sitemap.xml"), start), start)

    def of_sitemap(self, url: URL) -> Iterator[Failure]:
        """Walk a sitemap that the theme names. Raises Unreadable if that one cannot be used."""
        self._fetcher.rules(url)
        yield from self._read_all(self._read(url, None), None)

    def _read_all(self, urls: list[URL], start: URL | None) -> Iterator[Failure]:
        for url in urls:  # grows as indexes are read
            try:
                urls += self._read(url, start)
            except Unreadable as error:
                self.has_read_all = False
                yield Failure(str(url), f"This sitemap cannot be used. {error}", error.is_temporary)
                if len(self._seen) > MAX_SITEMAPS:
                    break
        while self._unusable:
            yield self._unusable.pop(0)

    def _read(self, url: URL, start: URL | None) -> list[URL]:
        """Pass on the sitemap's pages, or only those below `start`. Return the sitemaps that it lists."""
        if (url, start) in self._seen:
            return []
        self._seen.add((url, start))
        if len(self._seen) > MAX_SITEMAPS:
            raise Unreadable(f"It is past the limit of {MAX_SITEMAPS} sitemaps. Name only those that matter.")
        if site_of(url) not in self._sites:
            raise OtherHost(url)
        reply = self._fetcher.get(url, lambda each: check_host(each, url))
        reply.check_status()
        sitemap = sitemaps.parse(unpacked(reply.body))  # a .gz file may have been packed once more on its way
        if sitemap.is_index:
            return valid_addresses(sitemap.entries, reply.url)[: MAX_SITEMAPS + 1]
        for location in sitemap.entries:
            try:
                page = cleaned(address(location, reply.url))
                if not start and site_of(page) not in self._sites:
                    raise OtherHost(page)
            except Unreadable as error:
                self._unusable.append(Failure(location[:200], str(error), is_temporary=False))
            else:
                if not start or is_below(page, start):
                    self._on_page(page)
        return []
