"""Fits the application to the gunicorn worker that will serve it."""

import logging
import sys

from gevent import monkey

log = logging.getLogger(__name__)


# gunicorn imports only the worker class that it uses, and does so before it loads the application.


def patch_before_preloading() -> None:
    """Patch for gevent now if gunicorn's --preload has yet to. A lock made before that would block every greenlet."""
    if "gunicorn.workers.ggevent" in sys.modules and not monkey.is_module_patched("threading"):
        monkey.patch_all()


def warn_of_sync_worker() -> None:
    if "gunicorn.workers.sync" in sys.modules:
        log.warning(
            "gunicorn's default worker serves one request at a time, so one streaming answer blocks every other "
            "visitor, and is cut off after 30 seconds. Start it with --worker-class gevent."
        )
