"""Figures for the backend's charts and tool list."""

from deskbell.store.database import Database


class Statistics:
    def __init__(self, database: Database) -> None:
        self._db = database
