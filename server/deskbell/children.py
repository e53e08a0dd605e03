"""Starts child processes that never outlive their parent, however it ends.

The parent calls `start_child` and `kill_child`. The child calls `exit_with_parent` before it does anything else.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

PARENT_VARIABLE = "DESKBELL_PARENT_PID"
POLL_SECONDS = 0.2


def start_child(
    module: str, *arguments: str, environment: Mapping[str, str] = os.environ, **options: Any
) -> subprocess.Popen[bytes]:
    """Run a Python module in a process group of its own. `options` are passed to `Popen`."""
    return subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", module, *arguments],  # -P: the working directory must not shadow modules
        env={**environment, PARENT_VARIABLE: str(os.getpid())},
        stdin=subprocess.PIPE,  # never written to; the child only notices when it closes
        stdout=2,  # what a child prints belongs in the log, and our own output may carry an answer
        start_new_session=True,  # Ctrl-C reaches only the parent, which may let the child finish its work
        **options,
    )


def kill_child(child: subprocess.Popen[bytes]) -> None:
    """Kill the child and the processes that it started, and wait for it."""
    if child.returncode is None:  # once it has been waited for, its id may belong to another process
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    if child.stdin:
        child.stdin.close()


def exit_with_parent() -> None:
    """Arrange for this process group to end when the parent does. Two signs are watched, since each can fail."""
    parent = int(os.environ.pop(PARENT_VARIABLE))
    pipe = os.dup(0)
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)  # code that reads its input must not wait on the pipe
    if sys.platform == "linux":
        # When the pipe closes, the kernel sends SIGIO. That ends even a process that is stuck in C code.
        signal.signal(signal.SIGIO, signal.SIG_DFL)
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
    # The pipe stays open if the parent has forked, and macOS ignores SIGIO.
    threading.Thread(target=_watch, args=[parent], daemon=True).start()


def _watch(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(POLL_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)
