import sqlite3
from contextlib import closing

from deskbell import queues


def test_a_locked_queue_is_waited_for_where_other_greenlets_can_run(site, monkeypatch):
    storage = site.inside.queues["default"].huey.storage
    with closing(sqlite3.connect(storage.filename, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        monkeypatch.setattr(queues.time, "sleep", lambda _: other.rollback())
        storage.enqueue(b"entry")
    assert storage.dequeue() == b"entry"
