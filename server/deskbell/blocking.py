"""Starts background work, and runs work that would block gevent's loop, with or without gevent."""

import threading
from collections.abc import Callable
from typing import TypeVar

import gevent
from gevent import monkey

from deskbell.errors import DeskbellError

T = TypeVar("T")


def spawn(action: Callable[[], object]) -> None:
    """Start a daemon thread or, under gevent, a bare greenlet, which starts without waiting."""
    if monkey.is_module_patched("threading"):
        gevent.spawn(action)
    else:
        threading.Thread(target=action, daemon=True).start()


def wait_until_idle(timeout: float) -> None:
    """Under gevent, wait until no other greenlet has anything to do."""
    if monkey.is_module_patched("threading"):
        with gevent.Timeout(timeout, False):
            gevent.idle()


def run_blocking(work: Callable[[], T]) -> T:
    """Call `work`, under gevent on a real thread so that other answers go on streaming. It must not use the store."""
    if not monkey.is_module_patched("threading"):
        return work()

    def outcome() -> T | DeskbellError:
        try:
            return work()
        except DeskbellError as error:  # gevent would print a traceback
            return error

    result: T | DeskbellError = gevent.get_hub().threadpool.apply(outcome)
    if isinstance(result, DeskbellError):
        raise result
    return result
