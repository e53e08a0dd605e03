"""Carries httpx's requests on http.client.

httpx's own transport costs several times the CPU for each token, and hides the socket that Stop must shut.
"""

import base64
import contextlib
import functools
import http.client
import io
import os
import select
import socket
import ssl
import time
import urllib.request
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

import httpx2

from deskbell.providers.faults import ModelFault

CONNECT_SECONDS = 5
IDLE_CONNECTIONS = 256
IDLE_SECONDS = 90
# Waking for every token is most of what an answer costs. So with many at once, each that is well under way
# lets its tokens gather for a moment.
CROWD, EAGER_READS, NAP_SECONDS = 30, 6, 0.1
FULL_READ_BYTES = 16_000  # a whole TLS record, so more may be waiting

Server = tuple[str, str, int | None]
Idle = list[tuple[float, http.client.HTTPConnection]]


class Transport(httpx2.BaseTransport):
    def __init__(self) -> None:
        self._idle: defaultdict[Server, Idle] = defaultdict(list)
        self._readers = weakref.WeakSet[_Reader]()

    @functools.cached_property
    def tls(self) -> ssl.SSLContext:
        try:
            return httpx2.create_ssl_context()
        except OSError as error:
            raise ModelFault(f"Cannot load certificates: {error}. Check SSL_CERT_FILE.", billable=False) from None

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        server = (url.scheme, url.raw_host.decode(), url.port)
        connection = _reusable(self._idle[server]) or self._connect(*server)
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as watch, _as_httpx_errors():
            on_failure.callback(connection.close)
            watch.enter_context(request.extensions["interrupt"].by(functools.partial(_cut, connection.sock)))
            connection.sock.settimeout(request.extensions["timeout"]["read"])
            with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):  # it may have said why
                connection.request(request.method, url.raw_path.decode(), request.read() or None, dict(request.headers))
            reply = connection.getresponse()
            headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in reply.getheaders()]
            body = _Body(reply, connection, self._idle[server], watch.pop_all())
            on_failure.pop_all()
        return httpx2.Response(reply.status, headers=headers, stream=body)

    def _connect(self, scheme: str, host: str, port: int | None) -> http.client.HTTPConnection:
        port = port or (443 if scheme == "https" else 80)
        kind = functools.partial(http.client.HTTPSConnection, context=self.tls) if scheme == "https" else None
        proxy = _proxy(scheme, host, port)
        address = (proxy.hostname or "", proxy.port or 80) if proxy else (host, port)
        connection = (kind or http.client.HTTPConnection)(*address, timeout=CONNECT_SECONDS)
        connection.response_class = self._reply_on  # type: ignore[assignment]
        if proxy:
            login = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}".encode()
            headers = {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"} if proxy.username else {}
            connection.set_tunnel(host, port, headers)
        try:
            connection.connect()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            if isinstance(error, ssl.SSLCertVerificationError):
                fix = "Correct it, or name your own authority's certificate in SSL_CERT_FILE."
                raise ModelFault(f"{host}'s certificate is not trusted: {error}. {fix}", billable=False) from None
            way = f" through the proxy {proxy.hostname}" if proxy else ""
            message = f"Cannot reach {host}:{port}{way}: {error}. Check the base URL and that the server runs."
            raise ModelFault(message, curable=True, billable=False) from None
        return connection

    def _reply_on(self, connection: socket.socket, *options: Any, **named: Any) -> http.client.HTTPResponse:
        reply = _Reply(connection, *options, **named)
        reply.fp = io.BufferedReader(_Reader(reply.fp.detach(), self._readers), 1 << 15)
        return reply


class _Reply(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        """http.client skips a 100, but takes "103 Early Hints" for the reply, and would leave ours to the next user."""
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if status < 200 else status, reason


class _Reader(io.RawIOBase):
    def __init__(self, raw: io.RawIOBase, all_open: "weakref.WeakSet[_Reader]") -> None:
        self._raw, self._all_open = raw, all_open
        self._reads, self._has_caught_up = 0, True
        all_open.add(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._reads += 1
        if self._has_caught_up and self._reads > EAGER_READS and len(self._all_open) > CROWD:
            time.sleep(NAP_SECONDS)
        count = self._raw.readinto(buffer)
        self._has_caught_up = (count or 0) < FULL_READ_BYTES
        return count

    def close(self) -> None:
        self._all_open.discard(self)
        self._raw.close()
        super().close()


class _Body(httpx2.SyncByteStream):
    def __init__(
        self,
        reply: http.client.HTTPResponse,
        connection: http.client.HTTPConnection,
        idle: Idle,
        watch: contextlib.ExitStack,
    ) -> None:
        self._reply, self._connection, self._idle, self._watch = reply, connection, idle, watch
        self._is_whole = False

    def __iter__(self) -> Iterator[bytes]:
        with _as_httpx_errors():
            while data := self._reply.read1():
                yield data
            if self._reply.length:
                raise http.client.IncompleteRead(b"")
        self._is_whole = True

    def close(self) -> None:
        self._watch.close()
        self._reply.close()
        if self._is_whole and self._connection.sock and len(self._idle) < IDLE_CONNECTIONS:
            self._idle.append((time.monotonic(), self._connection))
        else:
            self._connection.close()


def _reusable(idle: Idle) -> http.client.HTTPConnection | None:
    with contextlib.suppress(IndexError):
        while True:
            since, connection = idle.pop()
            news = select.poll()  # an idle connection has only one thing to say: that it is closed
            news.register(connection.sock, select.POLLIN)
            if time.monotonic() - since < IDLE_SECONDS and not news.poll(0):
                return connection
            connection.close()
    return None


@functools.cache
def _proxy(scheme: str, host: str, port: int) -> urllib.parse.SplitResult | None:
    """From HTTPS_PROXY and NO_PROXY. Plain HTTP is for servers nearby, and goes directly."""
    proxies = urllib.request.getproxies()
    address = proxies.get("https") or proxies.get("all")
    if scheme != "https" or not address or urllib.request.proxy_bypass(f"{host}:{port}"):
        return None
    with contextlib.suppress(ValueError):
        proxy = urlsplit(address if "://" in address else f"http://{address}")
        if proxy.scheme == "http" and proxy.hostname and proxy.port != 0:
            return proxy
    raise ModelFault("HTTPS_PROXY must be like http://USER:PASSWORD@HOST:PORT, percent-encoded.", billable=False)


def _cut(connection: socket.socket) -> None:
    """Beneath TLS: an SSLSocket's own shutdown drops the encryption first, while another thread may be sending."""
    with contextlib.suppress(OSError), socket.socket(fileno=os.dup(connection.fileno())) as plain:
        plain.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise httpx2.ReadTimeout(str(error)) from error
    except (OSError, http.client.HTTPException) as error:
        raise httpx2.ReadError(str(error)) from error
