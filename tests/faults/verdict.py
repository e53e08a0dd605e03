"""The promises, judged only from the function's ledger and the visitors' streams."""

from collections import Counter

from tests.faults.office import words
from tests.support.visitor import shown_text


def violations(guests, ledger):
    """(broken promise, where) pairs."""
    found = list(_ledger_faults(guests, ledger))
    for guest in guests:
        found += [("a visitor was not served", f"{guest.name} {trouble}") for trouble in guest.troubles]
        for exchange in guest.exchanges:
            found += [(fault, f"{guest.name} {exchange.run_id}") for fault in _stream_faults(exchange)]
    return found


def call_states(guests):
    """The last state that each call was shown in."""
    events = (event for guest in guests for exchange in guest.exchanges for event in exchange.seen)
    return {event.data["call_id"]: event.data["state"] for event in events if event.kind == "tool"}


def _ledger_faults(guests, ledger):
    approved = {call_id: arguments for guest in guests for call_id, arguments in guest.approved.items()}
    for name, count in Counter(entry["arguments"]["name"] for entry in ledger).items():
        if count > 1:
            yield "a booking was made twice", name
    for entry in ledger:
        if approved.get(entry["call_id"]) != entry["arguments"]:
            yield "an unapproved call ran", entry["call_id"]
    ran = {entry["call_id"] for entry in ledger}
    for call_id, state in call_states(guests).items():
        if state != "unknown" and (state == "done") != (call_id in ran):
            yield "a call's state contradicts the ledger", f"{call_id} {state}"
    for guest in guests:
        is_due = guest.plan == "approve" and guest.exchanges and _status(guest.exchanges[0]) == "completed"
        if is_due and not {"done", "unknown"} & set(call_states([guest]).values()):
            yield "an approved call was skipped", guest.name


def _status(exchange):
    return exchange.seen[-1].data.get("status") if exchange.seen else None


def _stream_faults(exchange):
    kinds = [event.kind for event in exchange.replayed]
    if kinds.count("done") != 1:
        yield "not exactly one done"
    elif kinds[-1] != "done":
        yield "events after done"
    elif exchange.seen != exchange.replayed and _compacted(exchange.seen) != _unrendered(exchange.replayed):
        yield "the live stream differs from its replay"
    if _status(exchange) is None:
        return
    done = exchange.seen[-1].data
    if shown_text(exchange.seen) != done["text"]:
        yield "the stream does not add up to done"
    if not _is_sound(done["text"], exchange.text, is_whole=done["status"] == "completed"):
        yield "text was lost, repeated or mixed"
    # A run that loses its consumer four times is meant to fail.
    is_excused = done.get("code") == "interrupted" or (exchange.stopped and done["status"] == "cancelled")
    if done["status"] != "completed" and not is_excused:
        yield f"a run ended {done['status']} without cause"


def _compacted(events):
    """The log as it is kept once its run is over: the last piece of text has become a reset to all of it."""
    pieces = [event for event in events if event.kind in ("text", "reset")]
    whole = [last._replace(kind="reset", data={"text": shown_text(events)}) for last in pieces[-1:]]
    return sorted([event for event in events if event not in pieces] + whole, key=lambda event: event.id)


def _unrendered(events):
    return [event._replace(data={"text": event.data["text"]}) if event.kind == "reset" else event for event in events]


def _is_sound(text, message, is_whole):
    """Whether each step is there once, in the words of a single attempt."""
    steps = ["offer", "answer"] if message.startswith("Book") else ["answer"]
    attempts = {word.split("-")[0]: word.split("-")[1] for word in text.split() if "-" in word}
    whole = "\n\n".join(" ".join(words(step, attempts.get(step))) for step in steps)
    return text == whole if is_whole else whole.startswith(text)
