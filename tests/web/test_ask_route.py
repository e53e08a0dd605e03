"""The route that sends a message and streams its answer."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import jwt
import pytest

from deskbell.store.sqlite import SqliteConnection
from deskbell.web.stream import STREAMS_PER_ADDRESS
from tests.doubles.model import Reply
from tests.support.visitor import shown_text
from tests.support.waiting import wait_for

SECRET = "s" * 32


def identity_of(person):
    return jwt.encode({"sub": person, "exp": time.time() + 600}, SECRET, "HS256")


def post(visitor, headers=None, **body):
    return visitor.http.post(f"/api/v1/conversations/{visitor.id}/ask", json={"text": "Hi", **body}, headers=headers)


@pytest.mark.both_databases
def test_it_streams_what_the_events_route_replays_and_a_repeat_starts_nothing(site, model):
    model.script(Reply("one **two** three"))
    visitor = site.theme().start().visitor()
    events, run_id = visitor.ask_in_one_request("Hi", client_id="a"), visitor.run_id
    assert shown_text(events) == events[-1].data["text"] == "one **two** three"
    assert list(visitor.stream()) == events == visitor.ask_in_one_request("Hi", client_id="a")
    assert (visitor.run_id, len(model.requests)) == (run_id, 1)


def test_credentials_in_the_body_follow_the_rules_of_the_headers(site, model):
    site.theme(origins=["https://example.org"]).set(DESKBELL_IDENTITY_SECRET=SECRET).start()
    anonymous, signed_in = site.visitor(), site.visitor(identity=identity_of("ann"))
    refusals = [
        post(anonymous, token=signed_in.token),
        post(anonymous, identity=identity_of("ann")),
        post(anonymous, token=anonymous.token, identity=identity_of("ann")),
        post(anonymous, {"Origin": "https://evil.test"}, token=anonymous.token),
        post(anonymous, token=7),
        post(signed_in, token=signed_in.token),
        post(signed_in, identity=identity_of("bob")),
        post(signed_in, token=signed_in.token, identity=identity_of("bob")),
    ]
    assert [refusal.status_code for refusal in refusals] == [404, 404, 401, 403, 400, 401, 404, 401]
    assert not model.requests
    assert "event: done" in post(signed_in, {"Origin": "https://example.org"}, identity=identity_of("ann")).text


def test_an_empty_client_id_is_none_and_a_proxys_login_is_no_credential(site, model):
    visitor = site.theme().start().visitor()
    visitor.ask_in_one_request("One", client_id="")
    assert "event: done" in post(visitor, {"Authorization": "Basic YTpi"}, token=visitor.token, client_id="").text
    assert [request.last_user_text for request in model.requests] == ["One", "Hi"]


def test_a_preloaded_gevent_server_takes_many_messages_at_once(site):
    options = ("--preload", "--worker-class=gevent", "--no-control-socket", f"--bind=127.0.0.1:{site.port}")
    site.theme().start_consumer()
    site.wait_until_healthy(server := site.spawn("gunicorn", "deskbell:create_app()", *options))
    with ThreadPoolExecutor(10) as visitors:
        endings = visitors.map(lambda _: site.visitor().ask_in_one_request("Hi")[-1], range(10))
        assert {ending.data["status"] for ending in endings} == {"completed"}
    server.terminate()
    assert server.wait(60) == 0


def test_a_message_whose_stream_would_be_refused_is_not_stored(site, model, hold):
    model.script(Reply("Late", hold=hold))
    first = site.theme(limits={"messages_per_minute": 20}).start().visitor()
    path, second = f"/api/v1/runs/{first.send('Hi')}/events", site.visitor()
    with ExitStack() as streams:
        for _ in range(STREAMS_PER_ADDRESS):
            streams.enter_context(site.http.stream("GET", path, headers=first.headers))
        assert post(second, token=second.token).status_code == 429
    assert second.transcript()["messages"] == []


def test_a_refused_message_leaves_no_stream_open(site):
    visitor = site.theme(limits={"messages_per_minute": 20}).start().visitor()
    for _ in range(STREAMS_PER_ADDRESS + 1):
        assert post(visitor, token=visitor.token, text=" ").status_code == 400
    assert visitor.ask_in_one_request("Hi")[-1].data["status"] == "completed"


def is_upkeep():
    """Tell whether a timer has called, which it does whether or not anybody chats."""
    frame = sys._getframe()
    while frame and frame.f_code.co_name not in ("_repeat", "sweep") and not frame.f_locals.get("is_poll_due"):
        frame = frame.f_back
    return frame is not None


@pytest.mark.sqlite_only
def test_a_plain_answer_takes_at_most_30_statements(site, model, hold, monkeypatch):
    """BEGIN and COMMIT count too. The answer's one piece of text is streamed before the answer ends."""
    site.theme().start().visitor().ask_in_one_request("Warm up")
    model.script(Reply(["Hello."], hold=hold, hold_after=1))
    visitor, statements, run = site.visitor(), [], SqliteConnection.run

    def noting(connection, sql, parameters):
        if not sql.startswith("PRAGMA") and not is_upkeep():
            statements.append(sql)
        return run(connection, sql, parameters)

    monkeypatch.setattr(SqliteConnection, "run", noting)
    body = {"text": "Hi", "client_id": "a", "token": visitor.token}
    with site.http.stream("POST", f"/api/v1/conversations/{visitor.id}/ask", json=body) as response:
        for line in response.iter_lines():
            if line == "event: text":
                hold.set()
    wait_for(lambda: statements.count("COMMIT") == 3)
    assert len(statements) <= 30, "\n".join(statements)
