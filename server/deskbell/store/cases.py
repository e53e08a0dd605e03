"""The tests that editors have made from conversations."""

from deskbell.store.database import Database


class Cases:
    def __init__(self, database: Database) -> None:
        self._db = database
