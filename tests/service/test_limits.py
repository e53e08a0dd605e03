import base64
from contextlib import ExitStack

import pytest

from deskbell.service.chat import limits
from deskbell.web.stream import STREAMS_PER_ADDRESS
from tests.doubles.model import Reply
from tests.support.waiting import wait_for


def via(*addresses):
    return {"X-Forwarded-For": ", ".join(addresses)}


def upload(content, name="notes.txt"):
    return {"name": name, "data": base64.b64encode(content).decode()}


def test_an_address_is_limited_across_conversations_and_a_repeat_is_free(site):
    site.theme(limits={"messages_per_minute": 2}).start()
    first = site.visitor()
    first.ask("One", client_id="a"), site.visitor().ask("Two")
    refusal = site.visitor().post("Three")
    assert (refusal.status_code, refusal.json()["code"]) == (429, "rate_limited")
    assert 0 < int(refusal.headers["Retry-After"]) <= 30
    assert first.post("One", client_id="a").status_code == 202
    assert site.visitor(headers=via("192.0.2.1")).post("Hi").status_code == 202


def test_a_conversation_is_limited_across_addresses(site):
    visitor = site.theme(limits={"messages_per_minute": 1}).start().visitor()
    visitor.ask("One")
    visitor.headers |= via("192.0.2.1")
    assert visitor.post("Two").status_code == 429


@pytest.mark.parametrize(
    ("proxies", "first", "second", "is_same"),
    [
        ("", ["203.0.113.1", "192.0.2.1"], ["203.0.113.2", "192.0.2.1"], True),  # the visitor wrote the first
        ("2", ["203.0.113.1", "192.0.2.1"], ["203.0.113.2", "192.0.2.1"], False),
        ("", ["192.0.2.1:5001"], ["192.0.2.2:5001"], False),
        ("", ["[2001:db8::1]:5001"], ["2001:db8::1"], True),
        ("0", ["192.0.2.1"], ["192.0.2.2"], True),
        ("", ["2001:db8::1"], ["2001:db8::2"], True),
        ("", ["2001:db8:0:101::1"], ["2001:db8:0:1ff::1"], True),
        ("", ["2001:db8:0:101::1"], ["2001:db8:0:201::1"], False),
    ],
)
def test_visitors_are_told_apart_behind_proxies(site, proxies, first, second, is_same):
    site.set(DESKBELL_TRUSTED_PROXIES=proxies)
    site.theme(limits={"messages_per_minute": 1}).start(consumer=False).visitor(headers=via(*first)).send("Hi")
    assert site.visitor(headers=via(*second)).post("Hi").status_code == (429 if is_same else 202)


def test_opening_conversations_is_limited(site):
    site.theme(limits={"messages_per_minute": 1}).start(consumer=False)
    statuses = [site.http.post("/api/v1/themes/default/conversations").status_code for _ in range(4)]
    assert statuses == [201, 201, 201, 429]


def test_a_full_queue_and_a_full_conversation_refuse(site, monkeypatch):
    monkeypatch.setattr(limits, "QUEUE_DEPTH", 1)
    monkeypatch.setattr(limits, "MESSAGES_PER_CONVERSATION", 1)
    visitor = site.theme().start(consumer=False).visitor()
    visitor.send("One")
    refusal = site.visitor().post("Two")
    assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "5")
    visitor.cancel()
    assert visitor.post("Two").json()["code"] == "conversation_full"


def test_open_streams_are_limited_and_freed(site, model, hold):
    model.script(Reply("Late", hold=hold))
    visitor = site.theme(limits={"messages_per_minute": 20}).start().visitor()
    path = f"/api/v1/runs/{visitor.send('Hi')}/events"
    with ExitStack() as streams:
        for _ in range(STREAMS_PER_ADDRESS):
            assert streams.enter_context(site.http.stream("GET", path, headers=visitor.headers)).status_code == 200
        assert site.http.get(path, headers=visitor.headers).status_code == 429
    hold.set()
    wait_for(lambda: site.http.get(path, headers=visitor.headers).status_code == 200)


@pytest.mark.both_databases
def test_uploads(site, model):
    site.theme(widget={"attachments": True}).theme("plain").start()
    assert site.visitor("plain").post("Hi", file=upload(b"Notes")).status_code == 415
    visitor = site.visitor()
    assert visitor.post("Hi", file=upload(b"MZ\0\0", "a.pdf")).json()["code"] == "bad_file"
    assert visitor.post("Hi", file=upload(b"%PDF-" + bytes(5 << 20))).json()["code"] == "file_too_large"
    assert visitor.ask("Hi", file=upload(b"%PDF-" + bytes(4 << 20), "../a.pdf"))["status"] == "completed"
    assert visitor.transcript()["messages"][0]["file_name"] == "a.pdf"
