"""Carries the SDK's requests on http.client.

httpx's own transport costs several times the CPU for each token, and hides the socket that Stop must shut.
"""

import base64
import contextlib
import contextvars
import functools
import http.client
import select
import socket
import ssl
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import httpx2

from deskbell.providers.step import Interrupt

CONNECT_SECONDS = 5
IDLE_CONNECTIONS = 256
IDLE_SECONDS = 30
# The SDK has no way to pass a value down to its transport.
current_interrupt = contextvars.ContextVar[Interrupt]("current_interrupt")

Server = tuple[str, str, int | None]
Idle = list[tuple[float, http.client.HTTPConnection]]


class Transport(httpx2.BaseTransport):
    def __init__(self) -> None:
        self._idle: defaultdict[Server, Idle] = defaultdict(list)

    @functools.cached_property
    def _tls(self) -> ssl.SSLContext:
        return httpx2.create_ssl_context()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        server = (url.scheme, url.raw_host.decode(), url.port)
        connection = _reusable(self._idle[server]) or self._connect(*server)
        with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as watch, _as_httpx_errors():
            on_failure.callback(connection.close)
            watch.enter_context(current_interrupt.get().by(functools.partial(_cut, connection.sock)))
            connection.sock.settimeout(request.extensions["timeout"]["read"])
            connection.request(request.method, url.raw_path.decode(), request.read() or None, dict(request.headers))
            reply = connection.getresponse()
            body = _Body(reply, connection, self._idle[server], watch.pop_all())
            on_failure.pop_all()
        return httpx2.Response(reply.status, headers=reply.getheaders(), stream=body)

    def _connect(self, scheme: str, host: str, port: int | None) -> http.client.HTTPConnection:
        port = port or (443 if scheme == "https" else 80)
        kind = functools.partial(http.client.HTTPSConnection, context=self._tls) if scheme == "https" else None
        proxy = _proxy(scheme, host)
        address = (proxy.hostname or "", proxy.port or 80) if proxy else (host, port)
        connection = (kind or http.client.HTTPConnection)(*address, timeout=CONNECT_SECONDS)
        if proxy:
            login = f"{unquote(proxy.username or '')}:{unquote(proxy.password or '')}".encode()
            headers = {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"} if proxy.username else {}
            connection.set_tunnel(host, port, headers)
        try:
            connection.connect()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise httpx2.ConnectError(str(error)) from error
        return connection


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
def _proxy(scheme: str, host: str) -> urllib.parse.SplitResult | None:
    """From HTTPS_PROXY and NO_PROXY. Plain HTTP is for servers nearby, and goes directly."""
    proxies = urllib.request.getproxies()
    address = proxies.get("https") or proxies.get("all")
    if scheme != "https" or not address or urllib.request.proxy_bypass(host):
        return None
    return urlsplit(address if "://" in address else f"http://{address}")


def _cut(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except TimeoutError as error:
        raise httpx2.ReadTimeout(str(error)) from error
    except (OSError, http.client.HTTPException) as error:
        raise httpx2.ReadError(str(error)) from error
