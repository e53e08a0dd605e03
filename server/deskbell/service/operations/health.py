"""Checks whether the site can take a message and answer it."""

import logging
import tempfile
from typing import NamedTuple

from deskbell.errors import StoreUnavailable
from deskbell.site import Site

log = logging.getLogger(__name__)
PROBE = bytes(256 * 1024)


class Health(NamedTuple):
    database: bool
    consumer: bool


def health(site: Site) -> Health:
    try:
        # On a full disk the database's own files may still have room, while the queue's have none.
        with tempfile.TemporaryFile(dir=site.var_dir) as probe:
            probe.write(PROBE)
        return Health(True, not site.named_queues() - site.store.consumers.served_queues())
    except OSError as error:
        log.error("Cannot write to %s: %s. Make room on its disk.", site.var_dir, error.strerror)
    except StoreUnavailable:
        pass
    return Health(False, False)
