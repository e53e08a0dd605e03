"""Asking, confirming, stopping and coming back."""

import json

from playwright.sync_api import expect

from tests.doubles.model import Call, Reply

BOOKING = Reply(calls=[Call("book_seat", {"seats": 2, "aisle": True})])


def test_a_tool_call_and_a_streamed_answer_from_real_processes(desk, new_widget, model, hold):
    desk.serve()
    model.script(Reply(calls=[Call("get_events")]), Reply("Try **jazz** on Saturday.", hold=hold, hold_after=2))
    widget = new_widget().visit().open()
    page = widget.page
    widget.button("What is on?").click()

    expect(page.locator(".step")).to_contain_text("Event search")
    expect(widget.answers.locator("strong")).to_have_text("jazz")
    expect(page.get_by_role("status")).to_be_empty()
    hold.set()
    expect(page.get_by_role("status")).to_have_text("Try jazz on Saturday.")
    for _ in ("as streamed", "as restored"):
        expect(widget.answers).to_have_text("Try jazz on Saturday.")
        expect(page.locator(".step.done")).to_contain_text("Event search")
        expect(page.locator(".card strong")).to_have_text(["Jazz night", "<b>Puppets</b>"])
        expect(page.locator(".card a")).to_have_text(["Jazz night"])
        widget.reload()


def test_the_conversation_continues_on_another_page(widget, model):
    widget.visit().open().ask("First")
    widget.visit().open()
    expect(widget.answers).to_have_text(["Hello."])
    widget.ask("Second")
    expect(widget.questions).to_have_text(["First", "Second"])
    assert "First" in json.dumps(model.requests[1].body)


def test_a_reload_in_mid_answer_loses_and_repeats_nothing(widget, model, hold):
    model.script(Reply("one two three four", hold=hold, hold_after=2))
    widget.visit().open().send("Count")
    expect(widget.answers).to_have_text("one two")
    widget.reload()
    expect(widget.answers).to_have_text("one two")
    hold.set()
    widget.wait_for_answers()
    expect(widget.answers).to_have_text("one two three four")
    assert len(model.requests) == 1


def test_a_confirmation_survives_a_reload_and_books_once(widget, model):
    model.script(BOOKING, Reply("Booked."))
    widget.visit().open().send("Book")
    expect(widget.button("Approve")).to_be_visible()
    widget.reload()
    expect(widget.page.locator(".confirmation :is(dt, dd)")).to_have_text(["Seats", "2", "On the aisle", "Yes"])
    assert widget.bookings() == []
    widget.button("Approve").dblclick()
    widget.wait_for_answers()
    expect(widget.button("Approve")).to_have_count(0)
    assert widget.bookings() == ["2"]


def test_declining_books_nothing(widget, model):
    model.script(BOOKING)
    widget.visit().open().send("Book")
    widget.button("Decline").click()
    widget.wait_for_answers()
    expect(widget.page.locator(".step")).to_contain_text("not carried out")
    assert widget.bookings() == []


def test_stop_keeps_the_text_so_far_and_the_next_message_works(widget, model, hold):
    model.script(Reply("one two three", hold=hold, hold_after=2))
    widget.visit().open().send("Count")
    expect(widget.answers).to_have_text("one two")
    widget.button("Stop").click()
    expect(widget.page.locator(".bot .note")).to_have_text("Stopped.")
    widget.ask("Again")
    expect(widget.answers).to_have_text(["one two", "Hello."])


def test_download_delete_and_start_over(widget):
    widget.visit().open().ask("Grüß Gott")
    assert "You\nGrüß Gott\n\nAI assistant\nHello." in widget.download()
    erased = widget.conversation_id()
    widget.erase()
    expect(widget.questions).to_have_count(0)
    assert erased not in str(widget.stored())

    widget.ask("Again")
    widget.button("New conversation").click()
    expect(widget.questions).to_have_count(0)


def test_a_rating_and_its_comment_survive_a_reload(widget):
    def stored():
        [run] = widget.site.inside.store.runs.in_conversation(conversation)
        return run.rating, run.comment

    widget.visit().open().ask("Hi")
    conversation = widget.conversation_id()
    comment = widget.page.get_by_label("Comment (optional)")
    widget.button("Not helpful").click()
    comment.fill("Zu kurz <b>")
    comment.press("Enter")
    expect(widget.page.get_by_role("status")).to_have_text("Thank you for your feedback.")

    widget.reload()
    expect(widget.button("Not helpful")).to_have_attribute("aria-pressed", "true")
    widget.button("Not helpful").click()
    widget.button("Submit").click()
    expect(comment).to_have_count(0)
    assert stored() == ("down", "Zu kurz <b>")
    widget.button("Helpful").click()
    expect(widget.button("Helpful")).to_have_attribute("aria-pressed", "true")
    assert stored() == ("up", "")


def test_a_rating_that_did_not_get_through_is_not_shown_as_saved(widget):
    widget.visit().open().ask("Hi")
    comment = widget.page.get_by_label("Comment (optional)")
    widget.button("Not helpful").click()
    comment.fill("Too short")
    widget.page.route("**/rating", lambda route: route.abort())
    for label in ("Helpful", "Submit"):
        with widget.page.expect_console_message(lambda message: message.text.startswith("deskbell:")):
            widget.button(label).click()
    expect(widget.alert).to_contain_text("cannot be reached")
    expect(widget.button("Not helpful")).to_have_attribute("aria-pressed", "true")
    expect(comment).to_have_value("Too short")
    widget.page.unroute("**/rating")
    widget.button("Submit").click()
    expect(comment).to_have_count(0)
    expect(widget.alert).to_have_text("")
    [run] = widget.site.inside.store.runs.in_conversation(widget.conversation_id())
    assert (run.rating, run.comment) == ("down", "Too short")


def test_a_comment_sent_while_a_thumb_is_being_saved_goes_with_that_thumb(widget):
    widget.visit().open().ask("Hi")
    widget.button("Not helpful").click()
    widget.page.get_by_label("Comment (optional)").fill("Good after all")
    widget.page.route("**/rating", lambda route: None)  # holds the request up until `unroute`
    widget.button("Helpful").click()
    widget.button("Submit").click()
    widget.page.unroute("**/rating")
    expect(widget.page.get_by_role("status")).to_have_text("Thank you for your feedback.")
    [run] = widget.site.inside.store.runs.in_conversation(widget.conversation_id())
    assert (run.rating, run.comment) == ("up", "Good after all")


def test_copy_takes_the_answer_as_written(desk, new_widget, model):
    text = "Für Bürger*innen:\n\n3. Oktober, antrag_2026_neu.pdf"
    model.script(Reply(text))
    desk.start()
    widget = new_widget(permissions=["clipboard-read", "clipboard-write"]).visit().open()
    widget.ask("Wann?")
    expect(widget.answers.locator("p")).to_have_text(text.split("\n\n"))
    widget.button("Copy answer").click()
    expect(widget.page.get_by_role("status")).to_have_text("Copied")
    assert widget.page.evaluate("navigator.clipboard.readText()") == text
