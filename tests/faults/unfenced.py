"""The `deskbell` command with its fence taken away, to show that the fault tests notice."""

from gevent import monkey


def add_texts_of_any_epoch(events, deltas):
    with events._db.transaction():
        for (run_id, _), delta in deltas.items():
            events.add(run_id, "text", {"delta": delta})


if __name__ == "__main__":
    monkey.patch_all()
    from unittest.mock import patch

    from deskbell.cli import main
    from deskbell.runs.lease import Lease
    from deskbell.store.events import Events

    with patch.object(Lease, "is_current", lambda *_: True), patch.object(Events, "add_texts", add_texts_of_any_epoch):
        main()
