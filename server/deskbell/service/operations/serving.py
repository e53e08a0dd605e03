"""A file lock that keeps a restore and this machine's web servers apart. Consumers announce themselves instead."""

import fcntl
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from deskbell.errors import DeskbellError
from deskbell.site import Site


def announce(site: Site, server: object) -> None:
    """For as long as `server` lives. Waits for a restore to end."""
    lock = _open(site)
    weakref.finalize(server, os.close, lock)
    fcntl.flock(lock, fcntl.LOCK_SH)


@contextmanager
def excluding_servers(site: Site) -> Iterator[None]:
    with os.fdopen(_open(site)) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DeskbellError("The site is being served, or restored. Stop deskbell first.") from None
        yield


def _open(site: Site) -> int:
    return os.open(site.var_dir / "serving.lock", os.O_RDWR | os.O_CREAT, 0o600)
