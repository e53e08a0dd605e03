import itertools
import os
import pty
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.doubles.model import Call, Reply
from tests.support.site import tool
from tests.support.waiting import wait_for

BOOKING = Reply(calls=[Call("book", {"seats": 2})])


@pytest.mark.both_databases
def test_what_runs_is_what_was_shown_and_only_once(desk, model):
    model.script(BOOKING)
    visitor = desk.visitor()
    visitor.send("Book")
    question = visitor.until("confirm")
    assert (question["label"], question["fields"]) == ("Booking", [{"label": "Number of seats", "value": "2"}])
    assert desk.ledger == []
    with ThreadPoolExecutor(8) as clicks:
        list(clicks.map(lambda _: visitor.decide(question["call_id"], True, arguments={"seats": 9}), range(8)))
    assert visitor.finish()["status"] == "completed"
    assert desk.ledger == ['{"seats": 2}']


def test_the_first_decision_stands(desk, model):
    model.script(BOOKING)
    visitor = desk.visitor()
    visitor.send("Book")
    call_id = visitor.until("confirm")["call_id"]
    assert [visitor.decide(call_id, approve).json()["approved"] for approve in (False, True)] == [False, False]
    visitor.finish()
    assert "declined" in model.requests[1].tool_outputs[0]
    assert desk.ledger == []


def test_a_waiting_run_holds_no_worker_and_outlives_its_consumer(desk, model):
    model.script(BOOKING)
    consumer = desk.site.start(consumer=False).start_consumer()
    visitor = desk.site.visitor()
    visitor.send("Book")
    call_id = visitor.until("confirm")["call_id"]
    wait_for(lambda: desk.site.inside.store.runs.get(visitor.run_id).status == "awaiting")
    consumer.stop()
    visitor.decide(call_id, True)
    desk.site.start_consumer()
    assert visitor.finish()["status"] == "completed"
    assert len(desk.ledger) == 1


def test_a_confirmation_expires(desk, model):
    model.script(BOOKING)
    visitor = desk.visitor(DESKBELL_CONFIRM_SECONDS=1)
    visitor.send("Book")
    call_id = visitor.until("confirm")["call_id"]
    visitor.finish()
    assert "in time" in model.requests[1].tool_outputs[0]
    assert visitor.decide(call_id, True).json() == {"approved": False}
    assert desk.ledger == []


def test_an_approved_call_that_its_edited_tool_refuses_does_not_run(desk, model):
    model.script(BOOKING)
    visitor = desk.visitor()
    visitor.send("Book")
    call_id = visitor.until("confirm")["call_id"]
    desk.site.theme(tools=[tool("book", {"seats": {"type": "integer", "maximum": 1}}, confirm=True)])
    visitor.decide(call_id, True)
    visitor.finish()
    assert desk.ledger == []


def test_a_tool_whose_outcome_is_unknown_needs_confirmation_next_time(desk, model):
    desk.site.theme(tools=[tool("work", {"wait": {"type": "boolean"}}, timeout=0.5)])
    model.script(Reply(calls=[Call("work", {"wait": True})]), Reply(calls=[Call("work", {})]))
    visitor = desk.visitor()
    visitor.send("Work")
    assert visitor.until("confirm")["repeat"] is True
    assert "unknown" in model.requests[1].tool_outputs[0]
    assert len(desk.ledger) == 1


@pytest.mark.parametrize(("typed", "bookings"), [(b"y\n", 1), (b"\n", 0)])
def test_the_terminal_asks(desk, model, typed, bookings):
    model.script(BOOKING)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    assert desk.site.spawn("deskbell", "ask", "Book", stdin=terminal).wait() == 0
    os.close(keyboard), os.close(terminal)
    assert "Number of seats: 2" in desk.site.log
    assert len(desk.ledger) == bookings


def test_with_no_terminal_the_call_is_declined(desk, model):
    model.script(BOOKING)
    assert "Declined" in desk.site.run("ask", "Book").stderr
    assert desk.ledger == []


@pytest.mark.parametrize("name", ["book", "work"])
def test_trying_again_after_a_failure_books_nothing_twice(desk, model, name):
    call, failure = Reply(calls=[Call(name, {"seats": 2})]), Reply(fault="drop")
    model.script(call, failure, failure, call, Reply("Booked."))
    visitor = desk.visitor(MAX_RETRIES=0)
    visitor.send("Book")
    if name == "book":
        visitor.decide(visitor.until("confirm")["call_id"], True)
    endings = [visitor.finish(), visitor.ask("Book"), visitor.ask("Book")]
    assert [done["status"] for done in endings] == ["failed", "failed", "completed"]
    assert (model.requests[-1].tool_outputs, len(desk.ledger)) == (["Booked."], 1)


def test_the_same_booking_again_comes_with_a_warning(desk, model):
    model.script(BOOKING, Reply("Booked."), BOOKING)
    visitor = desk.visitor()
    visitor.send("Book")
    visitor.decide(visitor.until("confirm", repeat=False)["call_id"], True)
    visitor.finish()
    visitor.send("Did it work?")
    assert visitor.until("confirm")["repeat"] is True


def test_the_same_booking_twice_in_one_step_comes_with_a_warning(desk, model):
    model.script(Reply(calls=[Call("book", "{broken"), *(Call("book", {"seats": seats}) for seats in (2, 3, 2))]))
    visitor = desk.visitor()
    visitor.send("Book")
    questions = list(itertools.islice((event.data for event in visitor.stream() if event.kind == "confirm"), 3))
    assert sorted((asked["arguments"]["seats"], asked["repeat"]) for asked in questions) == [
        (2, False),
        (2, True),
        (3, False),
    ]
