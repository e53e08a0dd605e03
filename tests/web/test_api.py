import pytest

from tests.doubles.model import Call, Reply
from tests.support.site import tool

ALLOWED = "https://example.org"


@pytest.fixture
def started(site):
    site.theme(tools=[tool("book", confirm=True)], origins=[ALLOWED]).theme("other", instructions="Other.")
    return site.functions("def book(a):\n    return 'booked'").start()


def test_anothers_token_finds_nothing(started, model):
    owner, stranger = started.visitor(), started.visitor()
    model.script(Reply(calls=[Call("book", {})]))
    owner.send("Book")
    call_id = owner.until("confirm")["call_id"]
    for method, path in [
        ("GET", f"/conversations/{owner.id}"),
        ("DELETE", f"/conversations/{owner.id}"),
        ("POST", f"/conversations/{owner.id}/messages"),
        ("POST", f"/conversations/{owner.id}/ask"),
        ("GET", f"/runs/{owner.run_id}/events"),
        ("POST", f"/runs/{owner.run_id}/cancel"),
        ("POST", f"/calls/{call_id}/decision"),
    ]:
        body = {"text": "Hi", "approve": True, "token": stranger.token}
        assert stranger.request(method, path, json=body).status_code == 404
        assert started.http.request(method, f"/api/v1{path}", json=body).status_code == 404
    assert owner.transcript()["active_run_id"] == owner.run_id


@pytest.mark.parametrize(
    ("theme", "origin", "status"),
    [
        ("default", ALLOWED, 201),
        ("default", "https://example.org.evil.test", 403),
        ("default", "http://example.org", 403),
        ("default", "null", 403),
        ("other", ALLOWED, 403),
        ("other", "own", 201),
    ],
)
def test_the_origin_rule(started, theme, origin, status):
    headers = {"Origin": started.url if origin == "own" else origin}
    response = started.http.post(f"/api/v1/themes/{theme}/conversations", headers=headers)
    preflight = started.http.options(f"/api/v1/themes/{theme}/conversations", headers=headers)
    assert response.status_code == status
    assert preflight.is_success == ("Access-Control-Allow-Origin" in response.headers) == (status == 201)


def test_a_token_is_no_use_from_another_origin(started):
    visitor = started.visitor()
    visitor.headers["Origin"] = "https://evil.test"
    assert visitor.post("Hi").status_code == 403


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"[]", 400),
        (b"\xff", 400),
        (b"[" * 60_000, 400),
        (b'{"text": " "}', 400),
        (b'{"text": 1}', 400),
        (b'{"text": "a", "client_id": []}', 400),
        (b'{"text": "%s"}' % (b"a" * 4001), 413),
        (b" " * 70_000, 413),
    ],
    ids=range(9),
)
@pytest.mark.parametrize(("route", "chunked"), [("messages", False), ("messages", True), ("ask", False)])
def test_bad_messages_get_a_problem(started, body, status, route, chunked):
    visitor = started.visitor()
    response = visitor.request(
        "POST", f"/conversations/{visitor.id}/{route}", content=iter([body]) if chunked else body
    )
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json")
    assert visitor.transcript()["messages"] == []


def test_a_repeated_client_id_gives_the_same_run(started, model):
    visitor = started.visitor()
    first = visitor.send("Hi", client_id="a")
    assert visitor.send("Hi", client_id="a") == first
    visitor.finish()
    assert visitor.send("Hi", client_id="a") == first
    assert [(m["role"], m["text"]) for m in visitor.transcript()["messages"]] == [("visitor", "Hi"), ("bot", "Hello.")]


def test_themes_serve_side_by_side(started, model):
    started.visitor("other").ask("Hi")
    assert model.requests[0].body["instructions"].startswith("Other.")
    assert model.requests[0].tool_names == []
    assert started.http.post("/api/v1/themes/none/conversations").status_code == 404


def test_health_needs_a_consumer(site):
    site.theme().start(consumer=False)
    assert site.http.get("/healthz").status_code == 503
    site.start_consumer()
    assert site.http.get("/healthz").status_code == 200


@pytest.mark.both_databases
def test_a_comment_is_replaced_unless_it_is_kept_with_the_same_rating(site):
    def comment_after(**body):
        visitor.request("PUT", f"/runs/{visitor.run_id}/rating", json={"rating": "down", "comment": "Slow"})
        assert visitor.request("PUT", f"/runs/{visitor.run_id}/rating", json=body).status_code == 204
        return site.inside.store.runs.get(visitor.run_id).comment

    visitor = site.theme().start().visitor()
    visitor.ask("Hi")
    assert comment_after(rating="down", keep_comment=True) == "Slow"
    assert comment_after(rating="down", keep_comment=True, comment="Wrong") == "Wrong"
    assert comment_after(rating="up", keep_comment=True) == comment_after(rating="down") == ""
