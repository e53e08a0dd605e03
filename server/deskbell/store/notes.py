"""The staff's notes on a conversation. They stand apart from its messages, so no visitor or model gets them."""

from typing import NamedTuple

from deskbell.records.conversation import new_id
from deskbell.store.database import Database


class Note(NamedTuple):
    author: str
    text: str
    created_at: float


class Notes:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, conversation_id: str, author: str, text: str) -> None:
        self._db.execute(
            "INSERT INTO notes VALUES (?, ?, ?, ?, clock())", new_id("note"), conversation_id, author, text
        )

    def of(self, conversation_id: str) -> list[Note]:
        sql = "SELECT author, text, created_at FROM notes WHERE conversation_id = ? ORDER BY id"
        return [Note(**row) for row in self._db.query(sql, conversation_id)]
