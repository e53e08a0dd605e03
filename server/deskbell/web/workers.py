"""Warns of a WSGI server that cannot hold chats."""

import logging
import sys

log = logging.getLogger(__name__)


def warn_of_sync_worker() -> None:
    # gunicorn imports only the worker class that it uses, and does so before it loads the application.
    if "gunicorn.workers.sync" in sys.modules:
        log.warning(
            "gunicorn's default worker serves one request at a time, so one streaming answer blocks every other "
            "visitor, and is cut off after 30 seconds. Start it with --worker-class gevent."
        )
