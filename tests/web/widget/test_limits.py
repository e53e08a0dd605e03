"""Attachments, and what a visitor is told at a limit."""

import json

from playwright.sync_api import expect

from tests.doubles.model import Call, Reply


def test_an_attachment_reaches_the_model_and_is_shown_after_a_reload(widget, model):
    expect(widget.visit().open().button("Attach a file")).to_have_count(0)
    widget.site.amend(widget={"attachments": True})
    widget.reload().attach("wrong.txt", b"Taken back")
    widget.button("Remove the file").click()
    widget.ask("Nothing attached")
    widget.attach("Grüße.txt", b"Row 7, seat 12")
    expect(widget.button("Remove the file")).to_be_visible()
    widget.ask("")
    sent = json.dumps(model.requests[-1].body)
    assert "Row 7, seat 12" in sent
    assert "Taken back" not in sent
    expect(widget.reload().page.locator(".visitor small")).to_have_text(["Grüße.txt"])


def test_a_refused_file_is_explained_and_the_text_can_go_without_it(widget, model):
    widget.site.amend(widget={"attachments": True})
    widget.visit().open()
    for data, why in [(b"%PDF-" + bytes(5 << 20), "5 MB"), (b"", "cannot be read")]:
        widget.attach("file", data)
        expect(widget.alert).to_contain_text(why)
    for data, why in [("Grüße".encode("cp1252"), "UTF-8"), (b"x" * (1 << 20) + b"x", "1 MB of text")]:
        widget.attach("file", data)
        expect(widget.button("Remove the file")).to_be_visible()
        expect(widget.alert).to_be_empty()
        widget.send("Read this")
        expect(widget.alert).to_contain_text(why)
        expect(widget.field).to_have_value("Read this")
        expect(widget.button("Remove the file")).to_have_count(0)
    widget.ask("Read this")
    assert len(model.requests) == 1


def test_a_message_past_the_rate_limit_is_kept_and_can_be_sent_later(widget):
    widget.site.amend(limits={"messages_per_minute": 1})
    widget.visit().open().ask("One")
    widget.send("Two")
    expect(widget.alert).to_contain_text("Too many messages")
    expect(widget.field).to_have_value("Two")
    widget.site.inside.store.database.execute("DELETE FROM rates")  # as a minute's wait would
    widget.button("Try again").click()
    widget.wait_for_answers(2)
    expect(widget.questions).to_have_text(["One", "Two"])


def test_the_cap_is_announced_in_the_themes_language_and_offers_no_retry(widget, model):
    widget.site.amend(language="de", limits={"daily_tokens": 10})
    widget.visit().open().ask("Hallo")
    expect(widget.page.get_by_role("status")).to_contain_text("später")
    for _ in ("as streamed", "as restored"):
        expect(widget.page.locator(".bot .problem")).to_contain_text("später")
        expect(widget.page.locator(".retry")).to_have_count(0)
        widget.reload()
    assert not model.requests


def test_at_the_cap_a_visitor_gets_links_and_can_ask_for_a_person(widget, model):
    site = widget.site.amend(handover=True, limits={"daily_tokens": 10})
    site.write(
        "themes/default/knowledge/hours.md", "---\nurl: https://x.test/hours\n---\n# Opening hours\n\nFrom nine."
    )
    site.write("themes/default/knowledge/private.md", "# Opening hours of the staff room\n\nFrom eight.")
    assert site.run("index").returncode == 0
    widget.visit().open().ask("Opening hours?")
    for _ in ("as streamed", "as restored"):
        expect(widget.page.locator(".sources a")).to_have_attribute("href", "https://x.test/hours")
        expect(widget.page.locator(".sources")).not_to_contain_text("staff room")
        widget.reload()
    widget.page.get_by_label("Email or phone").fill("visitor@x.test")
    widget.button("Ask a person").click()
    expect(widget.page.locator(".handover")).to_contain_text("The team has been asked")
    expect(widget.button("Ask a person")).to_have_count(0)
    (request,) = site.inside.store.handovers.page("waiting", (0, ""), 5)
    assert (request.reason, request.contact, model.requests) == ("Opening hours?", "visitor@x.test", [])


def test_a_booking_that_the_cap_leaves_unanswered_is_said_to_be_done(desk, new_widget, model):
    desk.amend(limits={"daily_tokens": 5_500}).start()
    model.script(Reply(calls=[Call("book_seat", {"seats": 2})], usage=False))
    widget = new_widget().visit().open()
    widget.send("Book two")
    widget.button("Approve").click()
    expect(widget.page.get_by_role("status")).to_contain_text("Seat booking · done The chat has reached")
    expect(widget.page.locator(".step.done span:not(.unseen)")).to_contain_text("done")
