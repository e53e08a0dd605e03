"""How processes share one server. The kernel drops a dead process's locks, so nothing goes stale."""

import fcntl
import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO

POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Address:
    base_url: str
    api_key: str = field(repr=False)
    model: str


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Keep other processes, threads and greenlets out."""
    with path.open("a") as file:
        # Polled, because a blocking flock would stall every greenlet, the holder included.
        while not _try_lock(file, fcntl.LOCK_EX):
            time.sleep(POLL_SECONDS)
        yield


@contextmanager
def published(path: Path, address: Address) -> Iterator[None]:
    """Announce a server, to the file's owner only, for as long as this block and this process last."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(asdict(address), file)
        file.flush()
        Path(file.name).replace(path)
        yield


def live_address(path: Path) -> Address | None:
    try:
        with path.open(encoding="utf-8") as file:
            return None if _try_lock(file, fcntl.LOCK_SH) else Address(**json.load(file))
    except FileNotFoundError:
        return None


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
