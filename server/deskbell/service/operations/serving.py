"""A file lock that keeps a restore from running beside this machine's web servers.

Consumers need no lock, since a restore sees them in the database.
"""

import fcntl
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from deskbell.errors import DeskbellError
from deskbell.site import Site


def announce(site: Site, server: object) -> None:
    """Hold the lock in shared mode for as long as `server` lives. If a restore is under way, wait for it to end."""
    lock = _open(site)
    weakref.finalize(server, os.close, lock)
    fcntl.flock(lock, fcntl.LOCK_SH)


@contextmanager
def excluding_servers(site: Site) -> Iterator[None]:
    """Hold the lock exclusively, or refuse if a web server or another restore has it."""
    with os.fdopen(_open(site)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DeskbellError("The site is being served, or restored. Stop deskbell first.") from None
        yield


def _open(site: Site) -> int:
    return os.open(site.var_dir / "serving.lock", os.O_RDWR | os.O_CREAT, 0o600)
