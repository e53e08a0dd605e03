"""Lets the supervisor tell a frozen child from a busy one."""

import contextlib
import os
import time

VARIABLE = "DESKBELL_SUPERVISOR_PIPE"
STARTING_SECONDS = 300


class Heartbeat:
    """Sends the child's heartbeats. It does nothing in a process that has no supervisor."""

    def __init__(self, timeout: int) -> None:
        self._descriptor, self._timeout = os.environ.pop(VARIABLE, None), timeout

    def beat(self) -> None:
        if self._descriptor:
            with contextlib.suppress(OSError):  # the pipe is full, or the supervisor is gone
                os.write(int(self._descriptor), b"%d " % self._timeout)


class Watchdog:
    """Receives the heartbeats in the supervisor. Each one says how many seconds to wait for the next."""

    def __init__(self) -> None:
        self._beats, self.descriptor = os.pipe()
        for descriptor in (self._beats, self.descriptor):
            os.set_blocking(descriptor, False)
        self.restart()

    def restart(self) -> None:
        self._due_at = time.monotonic() + STARTING_SECONDS

    def is_overdue(self) -> bool:
        with contextlib.suppress(BlockingIOError):
            self._due_at = time.monotonic() + int(os.read(self._beats, 1 << 20).split()[-1])
        return time.monotonic() > self._due_at
