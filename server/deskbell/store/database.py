"""What the tables need from a database.

SQL is written once, with `?` for parameters, `clock()` for the database's time in seconds, and
`FOR UPDATE` where a row must be held until the commit, and `SERIAL_KEY` for a rising id.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol

Row = dict[str, Any]


class Connection(Protocol):
    def run(self, sql: str, parameters: Sequence[Any]) -> tuple[list[Row], int]:
        """The rows of a statement, and how many it changed."""

    def run_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None: ...


class Listener(Protocol):
    def wait(self, timeout: float) -> set[str]:
        """Return the words sent since the last call, or none if the time runs out."""

    def close(self) -> None: ...


class Database(ABC):
    def __init__(self) -> None:
        self._current = threading.local()

    @abstractmethod
    def _connected(self) -> AbstractContextManager[Connection]:
        """A connection from the pool. Turns the driver's "cannot" errors into StoreUnavailable."""

    @abstractmethod
    def _writing(self, durable: bool) -> AbstractContextManager[Connection]:
        """A connection inside a write transaction, committed on leaving."""

    @abstractmethod
    def has_tables(self) -> bool:
        """Whether deskbell has ever used it."""

    @abstractmethod
    def lock_schema(self) -> None:
        """Keep other processes from creating tables until the current transaction ends."""

    @abstractmethod
    def notify(self, channel: str, words: Sequence[str] = ("!",)) -> None:
        """Wake the listeners once the current transaction commits. This can be lost, so they poll too."""

    @abstractmethod
    def listen(self, channel: str) -> Listener: ...

    def flush(self) -> None:  # noqa: B027
        """Wait until all that has been committed would survive a power cut."""

    def tidy(self) -> None:  # noqa: B027
        """Upkeep that would otherwise fall on some writer. It waits for the disk, and takes no lock of ours."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Callable[[str], Iterator[Row]]]:
        """A way to read rows one by one, all as of one moment, that holds up no writer."""

    @abstractmethod
    def continue_ids(self, table: str, last_id: int) -> None:
        """Have the table's SERIAL_KEY go on after this id."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove what traces of deleted rows can be removed. Never inside a transaction."""

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def transaction(self, durable: bool = False) -> Iterator[None]:
        """All or nothing; one inside another joins it. A durable commit survives a power cut."""
        if self._open_connection():
            yield
            return
        self._current.after_commit = after_commit = list[Callable[[], None]]()
        with self._writing(durable) as connection:
            self._current.connection = connection
            try:
                yield
            finally:
                self._current.connection = None
        for action in after_commit:
            action()

    def after_commit(self, action: Callable[[], None]) -> None:
        if self._open_connection():
            self._current.after_commit.append(action)
        else:
            action()

    def query(self, sql: str, *parameters: Any) -> list[Row]:
        """Rows. A statement that also writes (RETURNING) needs a transaction around it."""
        if connection := self._open_connection():
            return connection.run(sql, _storable(parameters))[0]
        with self._connected() as connection:
            return connection.run(sql, _storable(parameters))[0]

    def one(self, sql: str, *parameters: Any) -> Row | None:
        rows = self.query(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: Any) -> Any:
        row = self.one(sql, *parameters)
        return next(iter(row.values())) if row else None

    def execute(self, sql: str, *parameters: Any) -> int:
        """Write, and say how many rows changed."""
        with self.transaction():
            connection: Connection = self._current.connection
            return connection.run(sql, _storable(parameters))[1]

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            self._current.connection.run_many(sql, [_storable(row) for row in rows])

    def now(self) -> float:
        return float(self.value("SELECT clock()"))

    def _open_connection(self) -> Connection | None:
        return getattr(self._current, "connection", None)


def marks(values: Sequence[Any]) -> str:
    return ", ".join("?" * len(values))


def _storable(parameters: Sequence[Any]) -> list[Any]:
    return [_storable_text(value) if isinstance(value, str) else value for value in parameters]


def _storable_text(text: str) -> str:
    """JSON can carry NUL and half a surrogate pair; databases cannot."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "\ufffd")
