"""Conversations in which a person is wanted, or has taken over."""

from deskbell.store.database import Database


class Handovers:
    def __init__(self, database: Database) -> None:
        self._db = database

    def count_waiting(self) -> int:
        return int(self._db.value("SELECT count(*) FROM handovers WHERE state = 'waiting'"))
