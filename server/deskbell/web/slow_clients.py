"""Closes a connection whose request body stops arriving. gunicorn's gevent worker would wait for it for ever."""

import contextlib
import socket
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import gevent
from gevent import monkey
from werkzeug.exceptions import RequestTimeout

READ_SECONDS = 20  # for each piece, so a trickle does not keep a connection either
PIECE_BYTES = 32 * 1024


def with_body_timeout(app: WSGIApplication) -> WSGIApplication:
    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "gunicorn.socket" in environ and monkey.is_module_patched("socket"):
            environ["wsgi.input"] = _TimedBody(environ["wsgi.input"], environ["gunicorn.socket"])
        return app(environ, start_response)

    return dispatch


class _TimedBody:
    def __init__(self, body: Any, connection: socket.socket) -> None:
        self._body, self._connection = body, connection

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return b"".join(iter(lambda: self.read(PIECE_BYTES), b""))
        with gevent.Timeout(READ_SECONDS, False):
            return bytes(self._body.read(min(size, PIECE_BYTES)))
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_RD)  # the worker then closes it, after our answer
        raise RequestTimeout(f"The request's body stopped arriving for {READ_SECONDS} seconds.")
