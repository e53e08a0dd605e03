"""A theme that asks before anything is sent or stored."""

import time

import pytest
from playwright.sync_api import expect

from tests.support.browser import axe_violations
from tests.web.admin.conftest import Editor

WORDING = {"en": "We keep **everything**.", "de": "Wir speichern alles."}


@pytest.fixture
def widget(widget):
    widget.site.amend(languages=["en", "de"], widget={"consent": True, "strings": {"consent": WORDING}})
    return widget


def recorded(widget):
    return widget.site.inside.store.conversations.consents(widget.conversation_id())


def test_nothing_is_sent_or_stored_before_the_visitor_agrees(widget):
    requests = []
    widget.page.on("request", lambda request: requests.append(request))
    assert widget.visit_as("ann").page.evaluate("deskbell.send('Hi')") is False
    expect(widget.page.locator(".consent strong")).to_have_text("everything")
    expect(widget.field).to_be_hidden()
    expect(widget.button("What is on?")).to_be_hidden()
    assert axe_violations(widget.page) == []
    assert widget.stored() == {}
    assert {(request.method, request.headers.get("deskbell-identity")) for request in requests} == {("GET", None)}

    before = time.time()
    widget.button("Agree and chat").click()
    widget.field.press("Enter")
    widget.wait_for_answers()
    [consent] = recorded(widget)
    assert consent.wording == WORDING["en"] and before - 1 <= consent.agreed_at <= time.time()
    editor, page = Editor(widget.site), f"/conversations/{widget.conversation_id()}"
    assert WORDING["en"] in editor.get(page).text
    assert editor.get(f"{page}/export.json").json()[0]["consents"][0]["wording"] == WORDING["en"]


@pytest.mark.both_databases
def test_one_agreement_holds_in_every_language_until_the_wording_changes_or_a_logout(widget):
    widget.visit_as("ann", language="de").launcher.click()
    widget.button("Zustimmen und chatten").click()
    widget.visit_as("ann").ask("One")
    widget.site.amend(widget={"consent": True, "strings": {"consent": "New terms."}})
    widget.send("Two")
    expect(widget.page.locator(".consent")).to_contain_text("New terms.")
    expect(widget.questions).to_have_text(["One"])
    widget.button("Agree and chat").click()
    expect(widget.field).to_have_value("Two")
    widget.ask("Two")
    assert [consent.wording for consent in recorded(widget)] == [WORDING["de"], "New terms."]
    expect(widget.visit().button("Agree and chat")).to_be_visible()
    widget.visit_as("bob").page.evaluate("deskbell.open()")
    expect(widget.button("Agree and chat")).to_be_visible()
    assert "bob" not in str(widget.stored())
    widget.button("Agree and chat").click()
    widget.ask("Three")
    assert widget.site.inside.store.conversations.of_visitor("bob") == [widget.conversation_id()]


@pytest.mark.parametrize("body", [{}, {"consent": {"version": "another"}}])
def test_the_server_refuses_a_conversation_without_it(widget, body):
    refusal = widget.site.http.post("/api/v1/themes/default/conversations", json=body)
    assert (refusal.status_code, refusal.json()["code"]) == (403, "consent_required")
