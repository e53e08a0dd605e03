"""Keeps child processes running, and leaves none behind."""

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence

import click

from deskbell.cli import heartbeat

LONGEST_PAUSE_SECONDS = 10
HEALTHY_SECONDS = 10
OPEN_FILES = 16384
PR_SET_PDEATHSIG = 1


class Child:
    """A process that is started again whenever it ends or, if it `beats`, stops sending heartbeats."""

    def __init__(self, name: str, command: Sequence[str], descriptors: Sequence[int] = (), beats: bool = False) -> None:
        self._name = name
        self._command = command
        self._watchdog = heartbeat.Watchdog() if beats else None
        self._descriptors = [*descriptors, *([self._watchdog.descriptor] if self._watchdog else [])]
        self._process: subprocess.Popen[bytes] | None = None
        self._start_at = self._pause = 0.0

    def keep_running(self, environment: Mapping[str, str]) -> None:
        if self._watchdog and self.is_running() and self._watchdog.is_overdue():
            click.echo(f"The {self._name} process has stopped responding.", err=True)
            self.kill()
        if self._process and not self.is_running():
            # A child that keeps crashing soon after its start waits longer each time.
            crashed_early = time.monotonic() - self._start_at < HEALTHY_SECONDS
            self._pause = min(self._pause * 2 + 0.25, LONGEST_PAUSE_SECONDS) if crashed_early else 0
            click.echo(f"The {self._name} process ended ({self._process.returncode}); restarting it.", err=True)
            self.kill()
            self._process, self._start_at = None, time.monotonic() + self._pause
        if self._process is None and time.monotonic() >= self._start_at:
            self._start_at = time.monotonic()
            if self._watchdog:
                self._watchdog.restart()
                environment = {**environment, heartbeat.VARIABLE: str(self._watchdog.descriptor)}
            self._process = subprocess.Popen(
                self._command,
                env={**os.environ, **environment},
                pass_fds=self._descriptors,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                preexec_fn=_end_with_parent if sys.platform == "linux" else None,
            )

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def terminate(self) -> None:
        if self._process:
            self._process.terminate()

    def kill(self) -> None:
        """Kill the child and the processes that it started."""
        if self._process:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()


def supervise(children: Sequence[Child], environment: Mapping[str, str]) -> None:
    """Keep the children running until a signal comes. Then let them finish, unless a second Ctrl-C comes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):  # each chat holds a socket, and the usual limit is 1,024
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))
    try:
        while not signals:
            for child in children:
                child.keep_running(environment)
            time.sleep(0.1)
        for child in children:
            child.terminate()
        while any(child.is_running() for child in children) and signals.count(signal.SIGINT) < 2:
            time.sleep(0.05)
    finally:
        for child in children:
            child.kill()


def _end_with_parent() -> None:
    """Have Linux send SIGTERM if the supervisor dies.

    Unlike `exit_with_parent`, this lets the child finish its work.
    """
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
