import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskbell import ask
from tests.support.waiting import wait_for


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


def test_messages_are_acknowledged_after_one_shared_flush_while_the_model_is_asked(site, model, disk):
    site.theme().start()
    visitors = [site.visitor() for _ in range(8)]
    disk.is_free.clear()
    disk.flushes = 0
    with ThreadPoolExecutor(9) as pool:
        sent = [pool.submit(visitor.send, "Hi") for visitor in visitors]
        sent.append(pool.submit(ask, "Hi", site=site.directory))
        wait_for(lambda: len(model.requests) == 9)
        assert not any(each.done() for each in sent)
        disk.is_free.set()
    assert all(each.result() for each in sent)
    assert 2 <= disk.flushes < 9


def test_an_erasure_is_acknowledged_after_its_flush(site, disk):
    visitor = site.theme().start().visitor()
    visitor.ask("Hi")
    disk.is_free.clear()
    disk.flushes = 0
    with ThreadPoolExecutor() as pool:
        erased = pool.submit(visitor.request, "DELETE", f"/conversations/{visitor.id}")
        wait_for(lambda: disk.flushes)
        assert site.inside.store.conversations.get(visitor.id) is None and not erased.done()
        disk.is_free.set()
    assert erased.result().status_code == 204


def test_no_checkpoint_begins_on_a_log_that_a_writer_could_restart(site):
    database, log = site.inside.store.database, site.directory / "var/deskbell.db-wal"
    database.tidy()
    wholly_checkpointed = log.read_bytes()
    database.tidy()
    assert log.read_bytes() != wholly_checkpointed
