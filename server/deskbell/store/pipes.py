"""LISTEN/NOTIFY for the processes of one machine: a folder per channel, a named pipe per listener."""

import contextlib
import errno
import os
import secrets
import select
import selectors
from collections.abc import Sequence
from pathlib import Path


class PipeListener:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / secrets.token_hex(8)
        # Opened elsewhere first: a sender removes any pipe that has no reader.
        unlisted = folder.with_name(self._path.name)
        os.mkfifo(unlisted, 0o600)
        self._pipe = os.open(unlisted, os.O_RDWR | os.O_NONBLOCK)
        unlisted.rename(self._path)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._pipe, selectors.EVENT_READ)

    def wait(self, timeout: float) -> set[str]:
        if self._selector.select(timeout):
            with contextlib.suppress(BlockingIOError):
                return set(os.read(self._pipe, 1 << 16).decode().split())
        return set()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        self._selector.close()
        os.close(self._pipe)


class PipeChannels:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def listen(self, channel: str) -> PipeListener:
        return PipeListener(self._folder / channel)

    def notify(self, channel: str, words: Sequence[str]) -> None:
        # Writes of up to PIPE_BUF bytes are never interleaved with another sender's.
        per_write = select.PIPE_BUF // (max(map(len, words)) + 1)
        writes = [" ".join(words[at : at + per_write]) + " " for at in range(0, len(words), per_write)]
        with contextlib.suppress(OSError), os.scandir(self._folder / channel) as listeners:
            for listener in listeners:
                _write(listener.path, writes)


def _write(path: str, writes: list[str]) -> None:
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        try:
            for text in writes:
                os.write(pipe, text.encode())
        finally:
            os.close(pipe)
    except OSError as error:
        if error.errno == errno.ENXIO:  # its process is gone
            Path(path).unlink(missing_ok=True)
