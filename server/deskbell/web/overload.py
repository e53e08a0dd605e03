"""Sheds load before Flask, so that a crowd beyond our capacity hears "busy" quickly instead of waiting ever longer."""

import socket
import struct
import sys
import time
from collections import deque
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from deskbell.service.chat import limits
from deskbell.web import problems

LONGEST_WAIT_SECONDS = 0.4
# A request also waits while the process restarts or stalls. Only in a crowd does a wait mean overload.
CROWD_PER_SECOND = 100
NEW_WORK = ("/ask", "/messages", "/conversations")
LAST_DATA_RECEIVED = struct.Struct("52xI")  # tcpi_last_data_recv in Linux's struct tcp_info, in milliseconds


def shedding_load(app: WSGIApplication) -> WSGIApplication:
    refusal = problems.refusal(limits.busy())
    # The refusal holds nothing private, so any page may read it.
    refusal.headers.update({"Access-Control-Allow-Origin": "*", "Access-Control-Expose-Headers": "Retry-After"})
    status, headers, body = refusal.status, refusal.headers.to_wsgi_list(), refusal.get_data()
    arrivals = deque([-float("inf")], maxlen=CROWD_PER_SECOND)

    def dispatch(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if environ["REQUEST_METHOD"] == "POST" and path.startswith("/api/") and path.endswith(NEW_WORK):
            arrivals.append(now := time.monotonic())
            is_crowd = now - arrivals[0] < 1
            if is_crowd and _seconds_waited(environ.get("gunicorn.socket")) > LONGEST_WAIT_SECONDS:
                start_response(status, list(headers))
                return [body]
        return app(environ, start_response)

    return dispatch


def _seconds_waited(connection: socket.socket | None) -> float:
    """Ask the kernel how long ago the request arrived. Return 0 where it cannot say."""
    if sys.platform != "linux" or connection is None or connection.family == socket.AF_UNIX:
        return 0
    details = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, LAST_DATA_RECEIVED.size)
    return float(LAST_DATA_RECEIVED.unpack(details)[0] / 1000)
