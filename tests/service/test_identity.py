import json
import time

import jwt
import pytest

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


def test_the_conversations_token_does_not_outlast_the_sign_in(site, model):
    model.script(Reply(calls=[Call("pay")]))
    visitor = site.visitor(identity=signed())
    visitor.send("Pay")
    call_id = visitor.until("confirm")["call_id"]
    site.inside.store.conversations.identify(visitor.id, {"sub": "42", "exp": time.time() - 60})
    assert visitor.decide(call_id, True).status_code == visitor.post("More").status_code == 401
    assert visitor.decide(call_id, True, identity=signed()).json() == {"approved": True}
