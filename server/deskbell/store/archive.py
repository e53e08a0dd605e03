"""Finding and reading past conversations, for editors."""

from deskbell.store.database import Database


class Archive:
    def __init__(self, database: Database) -> None:
        self._db = database
