import json
import signal
import socket
import sys
import time
from contextlib import ExitStack
from http.client import HTTPResponse

import psutil
import pytest

from deskbell.web.overload import CROWD_PER_SECOND, LONGEST_WAIT_SECONDS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how long a request has waited")
REQUEST = b"POST /api/v1/themes/default/conversations HTTP/1.1\r\nHost: here\r\nContent-Length: 2\r\n\r\n{}"


def replies_after_a_stall(site, count):
    """Have so many requests wait for a frozen web process, for longer than it allows."""
    processes = psutil.Process(site.server.pid).children(recursive=True)
    [worker] = [each for each in processes if "gunicorn" in each.cmdline() and not each.children()]
    with ExitStack() as stack:
        worker.send_signal(signal.SIGSTOP)
        connections = [stack.enter_context(socket.create_connection(("127.0.0.1", site.port))) for _ in range(count)]
        for connection in connections:
            connection.sendall(REQUEST)
        time.sleep(LONGEST_WAIT_SECONDS * 1.5)  # the wait itself is the condition
        worker.send_signal(signal.SIGCONT)
        replies = [HTTPResponse(connection) for connection in connections]
        for reply in replies:
            reply.begin()
        return [(reply.status, reply.headers, json.load(reply)) for reply in replies]


def test_requests_that_have_waited_are_refused_only_in_a_crowd(site):
    site.theme(limits={"messages_per_minute": 10_000}).serve()
    assert {status for status, _, _ in replies_after_a_stall(site, 20)} == {201}

    replies = replies_after_a_stall(site, 3 * CROWD_PER_SECOND)
    refusals = [(headers, body) for status, headers, body in replies if status == 503]
    accepted = sum(status == 201 for status, _, _ in replies)
    assert refusals and accepted and accepted + len(refusals) == len(replies)
    headers, body = refusals[0]
    assert (body["code"], headers["Retry-After"], headers["Access-Control-Allow-Origin"]) == ("busy", "5", "*")
    assert site.inside.store.database.value("SELECT count(*) FROM conversations") == 20 + accepted
    assert site.visitor().ask_in_one_request("Hi")[-1].data["status"] == "completed"
