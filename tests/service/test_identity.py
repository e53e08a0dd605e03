import json
import time

import jwt
import pytest

from deskbell.service.chat import handovers
from tests.doubles.model import Call, Reply
from tests.support.site import tool

SECRET = "s" * 64


def signed(secret=SECRET, algorithm="HS256", lifetime=300, **claims):
    expiry = {} if lifetime is None else {"exp": int(time.time()) + lifetime}
    return jwt.encode({"sub": "42", **expiry, **claims}, secret, algorithm)


@pytest.fixture(autouse=True)
def members(site, model):
    site.set(DESKBELL_IDENTITY_SECRET=SECRET)
    site.theme(tools=[tool("who", requires_identity=True), tool("pay", confirm=True)])
    site.functions("def who(arguments, context):\n    return context.visitor\ndef pay(arguments):\n    return 'Paid'")
    site.start()
    model.respond = lambda request: Reply("Done.") if request.tool_outputs else Reply(calls=[Call("who")])


def test_a_tool_gets_the_latest_claims_and_the_model_none(site, model):
    site.visitor(identity=signed(plan="basic")).ask("Hi", identity=signed(plan="gold"))
    assert json.loads(model.requests[1].tool_outputs[0])["plan"] == "gold"
    assert "gold" not in json.dumps(model.requests[0].body)


def test_without_identity_the_tool_is_neither_offered_nor_run(site, model):
    site.visitor().ask("Hi")
    assert model.requests[0].tool_names == ["pay"]
    assert "no tool named" in model.requests[1].tool_outputs[0]


@pytest.mark.parametrize(
    "token",
    [
        {"secret": "w" * 64},
        {"secret": None, "algorithm": "none"},
        {"algorithm": "HS512"},
        {"lifetime": -60},
        {"lifetime": None},
        {"lifetime": 30 * 86_400},
        {"sub": ""},
    ],
    ids=str,
)
def test_a_bad_identity_is_refused(site, token):
    refusal = site.http.post("/api/v1/themes/default/conversations", json={"identity": (sent := signed(**token))})
    assert (refusal.status_code, refusal.json()["code"]) == (401, "bad_identity")
    assert sent not in site.log


def test_a_conversation_stays_with_its_user(site):
    assert site.visitor(identity=signed()).post("Hi", identity=signed(sub="43")).status_code == 401
    assert site.visitor().post("Hi", identity=signed()).status_code == 401


def test_the_token_alone_opens_nothing_of_a_signed_in_visitor(site, model):
    model.script(Reply(calls=[Call("pay")]))
    visitor = site.visitor(identity=signed())
    run, conversation = f"/runs/{visitor.send('Pay')}", f"/conversations/{visitor.id}"
    call_id = visitor.until("confirm")["call_id"]
    body = {"text": "More", "approve": False, "rating": "up", "replies": 0}
    routes = [
        *(("GET", conversation), ("GET", f"{conversation}?replies_after=0"), ("DELETE", conversation)),
        *(("POST", f"{conversation}/messages"), ("PUT", f"{conversation}/read"), ("GET", f"{run}/events")),
        *(("POST", f"{run}/cancel"), ("PUT", f"{run}/rating"), ("POST", f"/calls/{call_id}/decision")),
    ]
    token = {"Authorization": f"Bearer {visitor.token}"}
    stranger, expired = ({"Deskbell-Identity": sent} for sent in (signed(sub="43"), signed(lifetime=-60)))
    for headers, status in [(token, 401), (token | stranger, 401), (token | expired, 401), (stranger, 404)]:
        for method, path in routes:
            assert site.http.request(method, f"/api/v1{path}", headers=headers, json=body).status_code == status, path

    visitor.headers = token  # as a client that has the identity in the body
    assert visitor.decide(call_id, True, identity=signed()).json() == {"approved": True}
    visitor.headers = {"Deskbell-Identity": signed()}  # as another device
    assert visitor.finish()["status"] == "completed"


def listed(site, theme="default", **body):
    return site.http.post(f"/api/v1/themes/{theme}/history", json=body).json()["conversations"]


@pytest.mark.both_databases
def test_the_list_has_only_the_visitors_own_conversations_of_that_bot_the_latest_first(site):
    site.theme("other")
    first, second, empty = (site.visitor(identity=signed()) for _ in range(3))
    anonymous = site.visitor()
    for visitor in (second, first, anonymous, site.visitor("other", identity=signed())):
        visitor.ask("Hi")
    site.visitor(identity=signed(sub="43")).ask("Hi")
    assert [each["id"] for each in listed(site, identity=signed())] == [first.id, second.id, empty.id]
    tokens = {first.id: first.token, anonymous.id: anonymous.token}
    assert [each["id"] for each in listed(site, tokens=tokens)] == [anonymous.id]
    assert listed(site, tokens={anonymous.id: first.token}) == listed(site, "other", tokens=tokens) == []


@pytest.mark.both_databases
def test_what_has_been_read_neither_falls_nor_passes_the_replies(site):
    visitor = site.visitor(identity=signed())
    visitor.ask("Hi")
    for sent, kept in [(0, 0), (5, 1), (0, 1)]:
        assert visitor.request("PUT", f"/conversations/{visitor.id}/read", json={"replies": sent}).status_code == 204
        assert [(each["replies"], each["replies_read"]) for each in listed(site, identity=signed())] == [(1, kept)]


@pytest.mark.both_databases
@pytest.mark.parametrize(("minutes", "status"), [(29, 204), (31, 409)])
def test_a_recent_anonymous_conversation_is_claimed_once_and_by_one(site, minutes, status):
    visitor = site.visitor()
    visitor.ask("Hi")
    site.inside.store.database.execute("UPDATE messages SET created_at = created_at - ?", minutes * 60)
    handovers.reply(site.inside, site.inside.store.conversations.get(visitor.id), "A reply is no use by the visitor.")

    def claim(**claims):
        return visitor.request("POST", f"/conversations/{visitor.id}/claim", json={"identity": signed(**claims)})

    assert claim().status_code == claim().status_code == status
    assert claim(sub="43").status_code == 409
    assert len(listed(site, identity=signed())) == (status == 204)
    assert ("messages" in visitor.transcript()) == (status == 409)
