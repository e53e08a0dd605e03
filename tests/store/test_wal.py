import os
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import pytest

from deskbell import ask
from deskbell.store import wal
from tests.doubles.model import Call, Reply
from tests.support.site import tool
from tests.support.waiting import wait_for
from tests.web.admin.conftest import Editor


@pytest.fixture
def disk(monkeypatch):
    """A disk on which the log's flushes wait until `is_free` is set."""

    class Disk:
        flushes = 0
        is_free = threading.Event()

    def fsync(file, flush=os.fsync):
        if getattr(file, "name", "").endswith("-wal"):
            Disk.flushes += 1
            assert Disk.is_free.wait(60)
        flush(file)

    Disk.is_free.set()
    monkeypatch.setattr(os, "fsync", fsync)
    yield Disk
    Disk.is_free.set()


def head_of_answer(visitor):
    path = f"/api/v1/conversations/{visitor.id}/ask"
    with visitor.http.stream("POST", path, json={"text": "Hi"}, headers=visitor.headers) as response:
        return response.headers["Deskbell-Run"]


def test_messages_are_acknowledged_after_one_shared_flush_while_the_model_is_asked(site, model, disk):
    site.theme().start()
    visitors = [site.visitor() for _ in range(8)]
    disk.is_free.clear()
    disk.flushes = 0
    with ThreadPoolExecutor(9) as pool:
        sent = [pool.submit(visitor.send, "Hi") for visitor in visitors[:4]]
        sent += [pool.submit(head_of_answer, visitor) for visitor in visitors[4:]]
        sent.append(pool.submit(ask, "Hi", site=site.directory))
        wait_for(lambda: len(model.requests) == 9)
        assert not any(each.done() for each in sent)
        disk.is_free.set()
    assert all(each.result() for each in sent)
    assert 2 <= disk.flushes < 9


def is_held_by_the_disk(disk, action):
    """Tell whether the action flushed, and returned only afterwards."""
    disk.is_free.clear()
    disk.flushes = 0
    with ThreadPoolExecutor() as pool:
        done = pool.submit(action)
        wait_for(lambda: disk.flushes or done.done())
        is_held = not wait([done], timeout=0.05).done
        disk.is_free.set()
    assert done.result().status_code < 400, done.result().text
    return is_held


def test_every_change_is_acknowledged_after_its_flush_and_reading_needs_none(site, model, disk):
    site.theme(tools=[tool("book", confirm=True)], handover=True).functions("def book(arguments): ...").start()
    model.script(Reply(calls=[Call("book", {})]))
    visitor, editor = site.visitor(), Editor(site)
    own, run = f"/conversations/{visitor.id}", f"/runs/{visitor.send('Book')}"
    changes = [
        ("POST", "/themes/default/conversations", {}),
        ("POST", f"/calls/{visitor.until('confirm')['call_id']}/decision", {"approve": False}),
        ("POST", f"{run}/cancel", {}),
        ("PUT", f"{run}/rating", {"rating": "up"}),
        ("PUT", f"{own}/read", {"replies": 1}),
        ("POST", f"{own}/handover", {}),
    ]
    for method, path, body in changes:
        assert is_held_by_the_disk(disk, partial(visitor.request, method, path, json=body)), path
    assert is_held_by_the_disk(disk, lambda: editor.post(f"/inbox/{visitor.id}/reply", text="We have it."))
    assert "We have it." in str(visitor.transcript())
    assert not is_held_by_the_disk(disk, lambda: visitor.request("POST", "/themes/default/history"))
    assert is_held_by_the_disk(disk, lambda: visitor.request("DELETE", own))


def test_the_log_is_emptied_even_with_no_consumer(site, monkeypatch):
    monkeypatch.setattr(wal, "LONG_LOG_BYTES", 1 << 20)
    monkeypatch.setattr(wal, "LOOK_SECONDS", 0)
    for number in range(20):
        site.inside.store.values.set(f"filler {number}", "x" * 300_000)
    assert (site.directory / "var/deskbell.db-wal").stat().st_size < 2 << 20


def test_no_checkpoint_begins_on_a_log_that_a_writer_could_restart(site):
    database, log = site.inside.store.database, site.directory / "var/deskbell.db-wal"
    database.checkpoint()
    wholly_checkpointed = log.read_bytes()
    database.checkpoint()
    assert log.read_bytes() != wholly_checkpointed
