"""Requests to one host, bounded in rate, size, time and redirects."""

import gzip
import io
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import httpx2
from httpx2 import URL

from deskbell.knowledge.extract import MAX_MB, Unreadable
from deskbell.knowledge.robots import AGENT
from deskbell.settings import is_loopback

if TYPE_CHECKING:
    from protego import Protego

PAUSE = 0.25
MAX_PAUSE = 60.0
MAX_SECONDS = 60.0
LET_IN_SECONDS = 10  # so that a run of private pages does not fetch the sitemap for each
MAX_REDIRECTS = 5
MAX_FAULTS_IN_A_ROW = 5
_BUSY = (429, 502, 503, 504)
_ASTRAY = "It leads to an invalid address. Check the server."


@dataclass(frozen=True)
class Reply:
    url: URL
    status: int
    headers: httpx2.Headers
    body: bytes

    @property
    def may_pass(self) -> bool:
        """Whether the status is a fault that says nothing about the page."""
        return self.status >= 500 or self.status in (408, 429)


def address(text: str, base: URL | None = None) -> URL:
    try:
        url = base.join(text) if base else URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536:
            return url.copy_with(fragment=None, userinfo=b"", raw_path=url.raw_path)
    except (httpx2.InvalidURL, ValueError):
        pass
    raise Unreadable("It is not a web address. Write it in full, starting with https://.")


def unpacked(body: bytes) -> bytes:
    """Unpacks gzip, to the same limit as a download."""
    if not body.startswith(b"\x1f\x8b"):
        return body
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(int(MAX_MB * 1e6) + 1)
    except (OSError, EOFError, zlib.error):
        raise Unreadable("Its compression is broken. Check the server.", is_temporary=True) from None
    _check_size(len(body))
    return body


def _check_size(size: int) -> None:
    if size > MAX_MB * 1e6:
        raise Unreadable(f"It is larger than {MAX_MB} MB. Split it.")


class Host:
    """A name and a port. The usual ports of http and https count as one."""

    def __init__(self, url: URL) -> None:
        self._home = url
        self._let_in_until = 0.0
        self._is_local = is_loopback(url.host)
        self._pause = 0.0 if self._is_local else PAUSE
        self._next_request = 0.0
        self._faults = 0
        self._rules: Protego | None = None
        self._open: tuple[httpx2.Client, ThreadPoolExecutor] | None = None

    def read_rules(self) -> None:
        from protego import Protego

        reply = self.get(self._home.join("/robots.txt"), is_page=False)
        if reply.may_pass:
            raise Unreadable(f"The server answered {reply.status}. Try again later.", is_temporary=True)
        self._rules = Protego.parse(reply.body[:512_000].decode("utf-8-sig", "replace"))
        self._pause = max(self._pause, min(self._rules.crawl_delay(AGENT) or 0, MAX_PAUSE))

    def _check_allowed(self, url: URL) -> None:
        if not (self._rules and self._rules.can_fetch(str(url), AGENT)):
            raise Unreadable(f"robots.txt forbids it. Allow it for the user agent {AGENT}, or unlist it.")

    def get(self, url: URL, conditions: dict[str, dict[str, str]] | None = None, is_page: bool = True) -> Reply:
        """`conditions` are headers, by the address that they hold for."""
        for _ in range(MAX_REDIRECTS + 1):
            if is_page:
                self._check_allowed(url)
            reply = self._request_in_turn(url, (conditions or {}).get(str(url), {}))
            if reply.status not in (301, 302, 303, 307, 308) or "location" not in reply.headers:
                return reply
            try:
                url = address(reply.headers["location"], url)
            except Unreadable:
                raise Unreadable(_ASTRAY) from None
            if url.netloc != self._home.netloc:
                raise Unreadable(f"It redirects to another host, {url}. Name a sitemap on that host to read it.")
        raise Unreadable(f"It redirects more than {MAX_REDIRECTS} times. Check the server.", is_temporary=True)

    def lets_us_in(self) -> bool:
        """Whether the sitemap is still served, which a firewall that has shut the crawler out would not do."""
        if time.monotonic() > self._let_in_until and self.get(self._home, is_page=False).status == 200:
            self._let_in_until = time.monotonic() + LET_IN_SECONDS
        return time.monotonic() <= self._let_in_until

    def close(self) -> None:
        if self._open:
            client, thread = self._open
            self._open = None
            client.close()
            thread.shutdown(wait=False)

    def _request_in_turn(self, url: URL, headers: dict[str, str]) -> Reply:
        if self._faults >= MAX_FAULTS_IN_A_ROW:
            raise Unreadable("The server kept failing, so it was left alone. Try again later.", is_temporary=True)
        time.sleep(max(0, self._next_request - time.monotonic()))
        self._next_request = time.monotonic() + self._pause
        try:
            reply = self._request_in_time(url, headers)
        except (httpx2.TransportError, TimeoutError) as error:
            self._faults += 1
            cause = str(error).rstrip(".") or f"it took over {MAX_SECONDS:g} seconds"
            raise Unreadable(f"It could not be fetched: {cause}. Check the server.", is_temporary=True) from None
        self._faults = self._faults + 1 if reply.status in _BUSY else 0
        if reply.status in _BUSY and (seconds := reply.headers.get("retry-after", "")).isdecimal():
            self._next_request = time.monotonic() + max(self._pause, min(float(seconds), MAX_PAUSE))
        return reply

    def _request_in_time(self, url: URL, headers: dict[str, str]) -> Reply:
        """On a thread, because the client's own time-outs are for each read, and a trickle never meets them."""
        if not self._open:
            common = {"User-Agent": AGENT, "Accept-Encoding": "gzip"}
            client = httpx2.Client(headers=common, timeout=MAX_SECONDS / 3, trust_env=not self._is_local)
            self._open = client, ThreadPoolExecutor(1)
        client, thread = self._open
        try:
            return thread.submit(_request, client, url, headers).result(MAX_SECONDS)
        except TimeoutError:
            self.close()
            raise


def _request(client: httpx2.Client, url: URL, headers: dict[str, str]) -> Reply:
    body = bytearray()
    try:
        with client.stream("GET", url, headers=headers) as response:
            for chunk in response.iter_raw():
                body += chunk
                _check_size(len(body))
    except (httpx2.InvalidURL, ValueError):  # the client parses a redirect's target even though it does not follow it
        raise Unreadable(_ASTRAY) from None
    content = unpacked(bytes(body)) if response.status_code == 200 else b""
    return Reply(url, response.status_code, response.headers, content)
